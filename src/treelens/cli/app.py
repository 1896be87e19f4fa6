"""The commands and their options. Each imports what it needs only when it runs, so that all start quickly."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from treelens import __version__
from treelens.core.decoding import DIRECTIONS, ROOTS, SYMMETRISATIONS
from treelens.core.input_format import InputFormat
from treelens.decoding.decoders import DECODERS
from treelens.errors import TreelensError
from treelens.evaluation.protocol_registry import PROTOCOLS
from treelens.registry.methods import scoring_methods
from treelens.runtime import as_program

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Files = Annotated[list[Path], Argument(help="One treebank, in one or more CoNLL or Malt-TAB files.")]
MODEL = "A hub name, NAME@REVISION, or a folder."
USUAL = "By default, the method's usual one."
MBERT = "google-bert/bert-base-multilingual-cased"


def flag(name: str, meaning: str) -> Any:
    return Option(f"--{name}", help=meaning)


System = Annotated[Path, Argument(help="One system's folder: under results/systems, or an --out of `score`.")]
Head = Annotated[str | None, Option(help="A head, as LAYER-HEAD, or a layer alone.")]
Probe = Annotated[Path | None, Option(help="What a study trained on top of the model, unless one is bundled.")]
Tokenizer = Annotated[str | None, Option(help="Take the tokenizer from this hub name or folder instead.")]
MaxWords = Annotated[int | None, Option(min=1, help="Skip longer sentences, in place of the usual limits.")]
Plugins = Annotated[list[str] | None, Option("--plugin", help="A Python file of your own methods. May be repeated.")]
Configfile = Annotated[
    Path | None, Option(help="A study's config. By default this folder's config.yaml, or else the bundled sample's.")
]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Trust = Annotated[bool, flag("trust-remote-code", "Let the model run its own code.")]
AllowUnused = Annotated[
    bool,
    flag("allow-unused-weights", "Accept layers that the config leaves out, or a tokenizer too small for the model."),
]
Spacing = Annotated[str, Option(help="text: the sentence's own spaces. words: each word alone, after a space.")]
StartToken = Annotated[str, Option(help="For a left-to-right model: auto, none, or a token of its vocabulary.")]
ChatTemplate = Annotated[bool, flag("chat-template", "Give the sentence as the user's turn in the model's template.")]


def _method_names() -> str:
    """For the help, which an installed plug-in that does not load must not break. Any use of a method reports it."""
    try:
        return ", ".join(scoring_methods())
    except TreelensError as error:
        return str(error)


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
    configfile: Configfile = None,
) -> None:
    """Run the workflow. Other options and targets go to Snakemake."""
    from treelens.workflow.launch import run_snakemake

    with as_program():
        run_snakemake(configfile, context.args)


@app.command()
def plan(configfile: Configfile = None) -> None:
    """Say what a run would do, why, and at what cost. Writes nothing."""
    from treelens.workflow.launch import default_config
    from treelens.workflow.preview import preview
    from treelens.workflow.snakefile import read_config
    from treelens.workflow.study import Study

    with as_program():
        config = read_config(configfile or default_config())
        print("\n".join(preview(Study(config))))


@app.command()
def score(
    files: Files,
    method: Annotated[str, Option(help=_method_names())],
    out: Annotated[Path, Option(help="The folder for scores.parquet, trees.parquet and uuas.parquet.")],
    model: Annotated[str | None, Option(help=f"{MODEL} For some methods, a file.")] = None,
    tokenizer: Tokenizer = None,
    protocol: Annotated[str | None, Option(help=f"{' or '.join(PROTOCOLS.names())}. {USUAL}")] = None,
    decoder: Annotated[str | None, Option(help=f"{', '.join(DECODERS.names())}. {USUAL}")] = None,
    direction: Annotated[str | None, Option(help=f"For a directed decoder: {' or '.join(DIRECTIONS)}.")] = None,
    root: Annotated[str | None, Option(help=f"For a directed decoder: {', '.join(ROOTS)}.")] = None,
    symmetrisation: Annotated[str | None, Option(help=f"{', '.join(SYMMETRISATIONS)}. {USUAL}")] = None,
    context_words: Annotated[int, Option(help="Add neighbouring sentences up to this many words.")] = 0,
    sentences: Annotated[str | None, Option(help="Score only these: ID,ID. Context still comes from all.")] = None,
    after: Annotated[int, Option(min=0, help="Score only the sentences after this position.")] = 0,
    probe: Probe = None,
    allow_overlap: Annotated[bool, flag("allow-overlap", "Score what the probe learnt from too, labelled.")] = False,
    random_weights: Annotated[bool, flag("random-weights", "A control: the architecture, untrained.")] = False,
    spacing: Spacing = "text",
    start_token: StartToken = "auto",
    chat_template: ChatTemplate = False,
    precision: Annotated[str, Option(help="float32 or bfloat16.")] = "float32",
    device: Device = "auto",
    language: Annotated[str | None, Option(help="Its name in the tables; by default, the file's name.")] = None,
    seed: Annotated[int, Option(help="For random scores and random weights.")] = 0,
    max_words: MaxWords = None,
    plugins: Plugins = None,
    parameters: Annotated[list[str] | None, Option("--set", help="KEY=VALUE, for a key of the method's own.")] = None,
    skip_invalid: Annotated[bool, flag("skip-invalid", "Leave out invalid sentences, and record them.")] = False,
    trust_remote_code: Trust = False,
    allow_unused_weights: AllowUnused = False,
) -> None:
    """Score, decode and evaluate one treebank, without Snakemake."""
    from treelens.cli.common import parse_parameters, parse_selection
    from treelens.registry.plugins import load_plugins
    from treelens.report.summary import lone_summary
    from treelens.scoring.request import ScoreRequest, requested_decoding, scoring_method
    from treelens.workflow.standalone import score_files

    with as_program():
        load_plugins(plugins or [])
        request = ScoreRequest(
            scoring_method(method),
            model=model,
            tokenizer=tokenizer,
            language=language or files[0].name.partition(".")[0] or files[0].name,
            context_words=context_words,
            precision=precision,
            device=device,
            seed=seed,
            trust_remote_code=trust_remote_code,
            probe=probe,
            random_weights=random_weights,
            allow_overlap=allow_overlap,
            max_words=max_words,
            parameters=parse_parameters(parameters or []),
            input_format=InputFormat(spacing, start_token, chat_template),
            allow_unused_weights=allow_unused_weights,
        )
        decoding = requested_decoding(request.method, protocol, decoder, symmetrisation, direction=direction, root=root)
        score_files(files, request, decoding, parse_selection(sentences, after), skip_invalid, out)
        print(lone_summary(out))


@app.command()
def parse(
    text: Annotated[str, Argument(help="A sentence, or a file of one sentence a line.")],
    method: Annotated[str | None, Option(help="By default the supervised one, or with --head, that head.")] = None,
    head: Head = None,
    model: Annotated[str, Option(help=MODEL)] = MBERT,
    tokenizer: Tokenizer = None,
    probe: Probe = None,
    decoder: Annotated[str | None, Option(help="projective, or mst (default for a head).")] = None,
    directed: Annotated[
        bool, flag("directed", "Give each word its head, from the root that the method predicts.")
    ] = False,
    tokenised: Annotated[bool, flag("tokenised", "Split at whitespace alone, and not at punctuation.")] = False,
    out: Annotated[list[Path] | None, Option(help="Also write a .conllu, .svg or .tex file. May be repeated.")] = None,
    device: Device = "auto",
    max_words: MaxWords = None,
    spacing: Spacing = "text",
    start_token: StartToken = "auto",
    chat_template: ChatTemplate = False,
    trust_remote_code: Trust = False,
    allow_unused_weights: AllowUnused = False,
) -> None:
    """Draw trees for plain text. Unless --directed, only their edges mean anything."""
    from treelens.cli.common import parse_head
    from treelens.cli.parse import ParseRequest, parse

    with as_program():
        request = ParseRequest(
            method,
            parse_head(head),
            decoder,
            directed,
            model,
            tokenizer,
            probe,
            device,
            max_words,
            trust_remote_code,
            InputFormat(spacing, start_token, chat_template),
            allow_unused_weights,
        )
        parse(text, tokenised, request, out or [])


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
    from treelens.cli import common
    from treelens.cli.draw import diagrams

    with as_program():
        common.check_suffix(out, list(common.DRAWINGS))
        which = position if sentence is None else sentence
        if which is None or (sentence is not None and position is not None):
            raise TreelensError("give one of --sentence and --position")
        common.write_drawing(out, diagrams(system, which, common.parse_head(head), protocol))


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
    from treelens.api.trees import compare
    from treelens.cli.common import parse_head
    from treelens.report.summary import paired_summary

    with as_program():
        result = compare(
            one, other, head=parse_head(head), other_head=parse_head(other_head), protocol=protocol, seed=seed
        )
        print(json.dumps(result, indent=1) if as_json else paired_summary(result))


@app.command()
def tables(
    results: Annotated[Path, Argument(help="A finished study's results folder.")],
    update: Annotated[
        list[Path] | None, Option(help="A Markdown page in which to rewrite this study's tables.")
    ] = None,
    study: Annotated[str | None, Option(help="The study's name in that page; by default, the folder's.")] = None,
) -> None:
    """Print a study's main tables as Markdown, or regenerate those in docs/replication.md."""
    from treelens.cli.tables import show_or_update

    with as_program():
        show_or_update(results, update or [], study or results.resolve().name)


@app.command()
def check(
    files: Files,
    model: Annotated[str | None, Option(help="Also load this model, and count what it cannot read.")] = None,
    tokenizer: Tokenizer = None,
    trust_remote_code: Trust = False,
    allow_unused_weights: AllowUnused = False,
) -> None:
    """Name a treebank's faults, or print its statistics."""
    from treelens.cli.check import check

    with as_program():
        check(files, model, tokenizer, trust_remote_code, allow_unused_weights)


@app.command()
def check_gpu(
    device: Annotated[str, Option(help="cuda, or cpu to try the check itself.")] = "cuda",
    small: Annotated[bool, flag("small", "Use tiny models, whose speed means nothing.")] = False,
) -> None:
    """Compare this node's GPU with its CPU, and measure its speed. Needs no network. Exits 0 only if all agrees."""
    import runpy

    from treelens.workflow.launch import workflow_folder

    with as_program():
        runpy.run_path(str(workflow_folder() / "scripts" / "check_gpu.py"))["check"](device, small)


@app.command()
def audit(
    path: Annotated[Path, Argument(help="A stored file, or a folder of results.")],
    as_tree: Annotated[bool, flag("tree", "Print every file, under what was made from it.")] = False,
    as_json: Annotated[bool, flag("json", "Print JSON, with every record in full.")] = False,
    language: Annotated[str | None, Option(help="Explain the table's row for this language,")] = None,
    model: Annotated[str | None, Option(help="this model,")] = None,
    head: Annotated[str | None, Option(help="and this head, as LAYER-HEAD, or layer.")] = None,
    where: Annotated[list[str] | None, Option(help="COLUMN=VALUE, to choose the row by any other column.")] = None,
) -> None:
    """Verify a file's lineage down to treebanks and models, or recount one number. Exits 0 only if all of it holds."""
    from treelens.cli.audit import audit
    from treelens.cli.common import parse_head, parse_pairs

    with as_program():
        row: dict[str, Any] = {"language": language, "model": model}
        if channel := parse_head(head):
            row |= channel._asdict()
        row |= parse_pairs(where or [])
        audit(path, {column: str(value) for column, value in row.items() if value is not None}, as_json, as_tree)


@app.command()
def init(folder: Annotated[Path, Argument(help="Where the study will live.")]) -> None:
    """Write a commented config, a Snakefile, and the local and SLURM profiles."""
    from treelens.workflow.launch import start_study

    with as_program():
        print(*(f"wrote {path}" for path in start_study(folder)), sep="\n")
        print(f"Edit config.yaml, then in {folder}: treelens run")
