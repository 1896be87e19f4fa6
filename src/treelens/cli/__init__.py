"""The command line: `app` declares the commands, and the other modules do the work of the longer ones."""


def main() -> None:
    from treelens.cli.app import app

    app(prog_name="treelens")
