"""One sentence's trees and matrices, drawn for a terminal, a notebook, SVG and tikz-dependency."""
