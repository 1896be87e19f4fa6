"""The command line: `app` declares the commands, and the other modules do the work of the longer ones."""

import atexit
import gc


def main() -> None:
    # Imports make a million objects that are never freed, which the collector would walk again and again, and at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    from treelens.cli.app import app

    app(prog_name="treelens")
