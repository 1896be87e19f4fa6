"""The command line: `app` declares the commands, and the other modules do the work of the longer ones."""

from treelens.runtime import collect_garbage_rarely


def main() -> None:
    collect_garbage_rarely()
    from treelens.cli.app import app

    app(prog_name="treelens")
