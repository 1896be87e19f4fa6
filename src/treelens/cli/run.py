"""Runs Snakemake in this process, so that signals reach it, and nothing is imported twice."""

import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from treelens.runtime import as_program, redirect_read_only_cache
from treelens.workflow.launch import snakemake_arguments


def _parsed_quietly() -> tuple[Any, Any]:
    """Snakemake announces its profiles as it reads its options."""
    from snakemake.cli import parse_args

    said = io.StringIO()
    try:
        with redirect_stderr(said):
            parser, options = parse_args(None)
    except SystemExit:
        sys.stderr.write(said.getvalue())
        raise
    return parser, options


def run_study(configfile: Path | None, arguments: Sequence[str], verbose: bool) -> None:
    with as_program():
        sys.argv = ["snakemake", *snakemake_arguments(configfile, arguments)]  # which the default profile reads too
        redirect_read_only_cache()
    from snakemake.cli import args_to_api, main
    from snakemake.exceptions import print_exception
    from snakemake.logging import logger

    from treelens.workflow.terminal import TERMINAL

    if verbose:
        main()
    logger.addFilter(TERMINAL)
    has_succeeded = False
    try:
        parser, options = _parsed_quietly()
        has_succeeded = args_to_api(options, parser)
    except Exception as error:  # as Snakemake's own `main` does
        print_exception(error)
    finally:
        TERMINAL.end(has_succeeded)
    raise SystemExit(0 if has_succeeded else 1)
