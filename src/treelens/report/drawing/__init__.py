"""One sentence's trees as text for a terminal, as SVG and as tikz-dependency."""
