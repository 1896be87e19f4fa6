"""The command line. Each command imports what it needs only when it runs, so that all of them start quickly."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from treelens import __version__
from treelens.errors import TreelensError, log
from treelens.runtime import as_program
from treelens.scorers import METHODS

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Files = Annotated[list[Path], Argument(help="One treebank, in one or more CoNLL-U, CoNLL-U Plus or CoNLL-X files.")]
MODEL = "A hub name, NAME@REVISION, or a folder."
MBERT = "google-bert/bert-base-multilingual-cased"


def flag(name: str, meaning: str) -> Any:
    return Option(f"--{name}", help=meaning)


System = Annotated[Path, Argument(help="One system's folder: under results/systems, or an --out of `score`.")]
Head = Annotated[str | None, Option(help="An attention head, as LAYER-HEAD.")]
Probe = Annotated[Path | None, Option(help="A trained ensemble or POS probe. mBERT's ensemble is bundled.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Trust = Annotated[bool, flag("trust-remote-code", "Let the model run its own code.")]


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
    model: Annotated[str | None, Option(help=f"{MODEL} For word2vec, lstm and imported, a file.")] = None,
    protocol: Annotated[str | None, Option(help="ravishankar2021 (default for attention) or hoover2021.")] = None,
    decoder: Annotated[str | None, Option(help="mst, or projective (default for the kinds of PMI).")] = None,
    context_words: Annotated[int, Option(help="For cpmi: add neighbouring sentences up to this many words.")] = 0,
    sentences: Annotated[str | None, Option(help="Score only these: ID,ID. Context still comes from all.")] = None,
    after: Annotated[int, Option(min=0, help="Score only the sentences after this position.")] = 0,
    probe: Probe = None,
    allow_overlap: Annotated[bool, flag("allow-overlap", "Score the ensemble's selection set too, labelled.")] = False,
    random_weights: Annotated[bool, flag("random-weights", "A control: the architecture, untrained.")] = False,
    precision: Annotated[str, Option(help="float32 or bfloat16.")] = "float32",
    device: Device = "auto",
    language: Annotated[str | None, Option(help="Its name in the tables; by default, the file's name.")] = None,
    seed: Annotated[int, Option(help="For the random baselines and random weights.")] = 0,
    skip_invalid: Annotated[bool, flag("skip-invalid", "Leave out invalid sentences, and record them.")] = False,
    trust_remote_code: Trust = False,
) -> None:
    """Score, decode and evaluate one treebank, without Snakemake."""
    from treelens.report.summary import lone_summary
    from treelens.workflow.standalone import Request, score_files
    from treelens.workflow.systems import lone_system, usual_way

    with as_program():
        name = language or files[0].name.partition(".")[0] or files[0].name
        extras = {"probe": probe, "allow_overlap": allow_overlap, "random_weights": random_weights}
        system = lone_system(name, method, model, context_words, precision, seed, **extras)
        if sentences is not None and after:
            raise TreelensError("give --sentences or --after, not both")
        selection: dict[str, Any] = {"seed": 0, "after": after}
        if sentences is not None:
            selection = {"sent_ids": [sent_id.strip() for sent_id in sentences.split(",")]}
        way = usual_way(method, protocol, decoder)
        machine = {"device": device, "trust_remote_code": trust_remote_code}
        score_files(Request(files, system, way, selection, machine, model, probe, skip_invalid, allow_overlap), out)
        print(lone_summary(out))


@app.command()
def parse(
    text: Annotated[str, Argument(help="A sentence, or a file of one sentence a line.")],
    method: Annotated[str | None, Option(help="ensemble (the default), attention with --head, or cpmi.")] = None,
    head: Head = None,
    model: Annotated[str, Option(help=MODEL)] = MBERT,
    probe: Probe = None,
    decoder: Annotated[str | None, Option(help="projective, or mst (default for a head).")] = None,
    tokenised: Annotated[bool, flag("tokenised", "Split at whitespace alone, and not at punctuation.")] = False,
    out: Annotated[list[Path] | None, Option(help="Also write a .conllu, .svg or .tex file. May be repeated.")] = None,
    device: Device = "auto",
    trust_remote_code: Trust = False,
) -> None:
    """Draw trees for plain text. Their edges are undirected; the root is the word nearest to all the others."""
    from treelens.commands.parse import parse

    with as_program():
        scoring = {"model": model, "probe": probe, "device": device, "trust_remote_code": trust_remote_code}
        parse(text, out or [], tokenised=tokenised, method=method, head=head, decoder=decoder, **scoring)


@app.command()
def draw(
    system: System,
    out: Annotated[Path, Option(help="A .svg file, or a .tex file for tikz-dependency.")],
    sentence: Annotated[str | None, Option(help="Its sent_id,")] = None,
    position: Annotated[int | None, Option(help="or its place in the treebank, from 1.")] = None,
    head: Head = None,
    protocol: Annotated[str | None, Option(help="By default, the first that the system was decoded under.")] = None,
) -> None:
    """Draw one sentence's gold tree above its words, and a stored tree below: by default, the best head's."""
    from treelens.commands import common
    from treelens.commands.draw import diagrams

    with as_program():
        common.check_suffix(out, list(common.DRAWINGS))
        if (sentence is None) == (position is None):
            raise TreelensError("give one of --sentence and --position")
        selection = {"position": position} if sentence is None else {"sent_ids": [sentence]}
        common.write_drawing(out, diagrams(system, selection, common.parse_head(head), protocol))


@app.command()
def compare(
    one: System,
    other: System,
    head: Head = None,
    other_head: Annotated[str | None, Option(help="The second system's head.")] = None,
    protocol: Annotated[str | None, Option(help="By default, the first that both were decoded under.")] = None,
    seed: Annotated[int, Option(min=0, help="For the resampling.")] = 0,
    as_json: Annotated[bool, flag("json", "Print JSON.")] = False,
) -> None:
    """Test two systems against each other, on the sentences that both scored. An unnamed head is cross-validated."""
    from treelens.commands import common
    from treelens.report.summary import paired_summary
    from treelens.results import paired

    with as_program():
        found = paired.compare(one, other, common.parse_head(head), common.parse_head(other_head), protocol, seed)
        print(json.dumps(found, indent=1) if as_json else paired_summary(found))


@app.command()
def tables(
    results: Annotated[Path, Argument(help="A finished study's results folder.")],
    update: Annotated[
        list[Path] | None, Option(help="A Markdown page in which to rewrite this study's tables.")
    ] = None,
    study: Annotated[str | None, Option(help="The study's name in that page; by default, the folder's.")] = None,
) -> None:
    """Print a study's main tables as Markdown, or regenerate those in docs/replication.md."""
    from treelens.commands.tables import show_or_update

    with as_program():
        show_or_update(results, update or [], study or results.resolve().name)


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
    as_json: Annotated[bool, flag("json", "Print JSON, with every record in full.")] = False,
    language: Annotated[str | None, Option(help="Explain the table's row for this language,")] = None,
    model: Annotated[str | None, Option(help="this model,")] = None,
    head: Annotated[str | None, Option(help="and this head, as LAYER-HEAD.")] = None,
    where: Annotated[list[str] | None, Option(help="COLUMN=VALUE, to choose the row by any other column.")] = None,
) -> None:
    """Verify a file's lineage down to treebanks and models, or recount one number. Exits 0 only if all of it holds."""
    from treelens.audit import show
    from treelens.audit.lineage import Lineage
    from treelens.commands.common import parse_head

    with as_program():
        wanted = {name: value for name, value in (("language", language), ("model", model)) if value}
        wanted |= {pair.partition("=")[0]: pair.partition("=")[2] for pair in where or []}
        wanted |= dict(zip(("layer", "head"), map(str, parse_head(head) or ()), strict=False))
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
