"""The command line. Each command imports what it needs only when it runs, so that all of them start quickly."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from treelens import __version__
from treelens.errors import TreelensError, log
from treelens.runtime import as_program
from treelens.scorers import METHODS

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Files = Annotated[list[Path], Argument(help="One treebank, in one or more CoNLL-U, CoNLL-U Plus or CoNLL-X files.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"treelens {__version__}")
        raise typer.Exit


@app.callback()
def _top(version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False) -> None:
    """How much dependency syntax can be read out of a language model?"""


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    configfile: Annotated[Path | None, Option(help="A study's config. Without it, the bundled sample runs.")] = None,
) -> None:
    """Run the workflow. Other options and targets go to Snakemake."""
    from treelens.workflow.launch import run_snakemake

    with as_program():
        run_snakemake(configfile, context.args)


@app.command()
def score(
    files: Files,
    method: Annotated[str, Option(help=", ".join(METHODS))],
    out: Annotated[Path, Option(help="The folder for scores.parquet, trees.parquet and uuas.parquet.")],
    model: Annotated[str | None, Option(help="A hub name, NAME@REVISION, or a folder.")] = None,
    protocol: Annotated[str | None, Option(help="ravishankar2021 (default for attention) or hoover2021.")] = None,
    decoder: Annotated[str | None, Option(help="mst, or projective (default for cpmi).")] = None,
    context_words: Annotated[int, Option(help="For cpmi: add neighbouring sentences up to this many words.")] = 0,
    sentences: Annotated[str | None, Option(help="Score only these: ID,ID. Context still comes from all.")] = None,
    precision: Annotated[str, Option(help="float32 or bfloat16.")] = "float32",
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    language: Annotated[str | None, Option(help="Its name in the tables; by default, the file's name.")] = None,
    seed: Annotated[int, Option(help="For the random baselines.")] = 0,
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="Leave out invalid sentences, and record them.")
    ] = False,
    trust_remote_code: Annotated[bool, Option("--trust-remote-code", help="Let the model run its own code.")] = False,
) -> None:
    """Score, decode and evaluate one treebank, without Snakemake."""
    from treelens.report.summary import lone_summary
    from treelens.workflow.standalone import score_files
    from treelens.workflow.systems import lone_system, usual_way

    with as_program():
        name = language or files[0].name.partition(".")[0] or files[0].name
        system = lone_system(name, method, model, context_words, precision, seed)
        sent_ids = None if sentences is None else [sent_id.strip() for sent_id in sentences.split(",")]
        options = {"device": device, "skip_invalid": skip_invalid, "trust_remote_code": trust_remote_code}
        score_files(files, out, system, usual_way(method, protocol, decoder), model=model, sent_ids=sent_ids, **options)
        print(lone_summary(out))


@app.command()
def check(
    files: Files,
    model: Annotated[str | None, Option(help="Also count this model's unknown words and overlong sentences.")] = None,
) -> None:
    """Name a treebank's faults, or print its statistics."""
    from treelens.corpus.describe import describe
    from treelens.corpus.reader import read_valid

    with as_program():
        counts = describe(read_valid(files))
        print(f"{', '.join(map(str, files))}: valid", *(f"  {name}: {n}" for name, n in counts.items()), sep="\n")
        if model:
            from treelens.models.alignment import Aligner
            from treelens.models.checkpoint import locate

            aligner, unknown = Aligner(locate(model)), 0
            for sentence in read_valid(files):
                unknown += (aligned := aligner.align(sentence.words)).unknown_words
                if reason := aligner.too_long(aligned):
                    print(f"  sentence {sentence.sent_id} would be skipped: {reason}")
            print(f"  words unknown to {model}: {unknown} ({unknown / counts['words']:.1%})")


@app.command()
def audit(
    path: Annotated[Path, Argument(help="A stored file, or a folder of results.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every record in full.")] = False,
    language: Annotated[str | None, Option(help="Explain the table's row for this language,")] = None,
    model: Annotated[str | None, Option(help="this model,")] = None,
    head: Annotated[str | None, Option(help="and this head, as LAYER-HEAD.")] = None,
    where: Annotated[list[str] | None, Option(help="COLUMN=VALUE, to choose the row by any other column.")] = None,
) -> None:
    """Verify a file's lineage down to treebanks and models, or recount one number. Exits 0 only if all of it holds."""
    from treelens.audit import show
    from treelens.audit.lineage import Lineage

    with as_program():
        wanted = {name: value for name, value in (("language", language), ("model", model)) if value}
        wanted |= {pair.partition("=")[0]: pair.partition("=")[2] for pair in where or []}
        if head:
            if not (match := re.fullmatch(r"L?(\d+)-H?(\d+)", head)):
                raise TreelensError(f"--head takes a layer and a head, such as 6-9, not '{head}'")
            wanted |= {"layer": match[1], "head": match[2]}
        lineage = Lineage(path)
        found, lines = show.as_json(lineage) if as_json else {}, show.as_tree(lineage)
        faults = [f"{node.path} is {node.status}: {node.cause}" for node in lineage.faults()]
        if wanted and not faults:
            from treelens.audit import explain

            found["explained"] = explained = explain.explain(path, wanted)
            lines = explain.as_text(explained)
            faults += [] if explained["agrees"] else [f"{path}: the recount differs from the stored row"]
        print(json.dumps(found | {"verified": not faults}, indent=1) if as_json else "\n".join(lines), flush=True)
        if faults:
            raise TreelensError("\nerror: ".join(faults))
        log.info("verified: %d files", len(lineage.nodes))


@app.command()
def init(folder: Annotated[Path, Argument(help="Where the study will live.")]) -> None:
    """Write a commented config and the local and SLURM profiles."""
    from treelens.workflow.launch import start_study

    with as_program():
        print(*(f"wrote {path}" for path in start_study(folder)), sep="\n")
        print(f"Edit config.yaml, then in {folder}: treelens run --configfile config.yaml")


def main() -> None:
    app(prog_name="treelens")
