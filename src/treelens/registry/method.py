"""The one declaration behind which a method keeps everything that is particular to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from treelens.core.citation import Description
from treelens.core.decoding import DEPENDENT_TO_HEAD, PREDICTED_ROOT, Decoding
from treelens.core.reference import Reference
from treelens.core.table import SystemColumn, Table
from treelens.errors import TreelensError
from treelens.jobs.step import Estimate, Step

Option = Literal["context_words", "probe", "allow_overlap", "random_weights", "seed", "model_object"]


@dataclass(frozen=True)
class ConfigSection:
    """A top-level key of the config, and the jobs that it asks for.

    Attributes:
        name: The key.
        keys: The `Section` that validates its value.
        plan: Adds one section's jobs, given the `Planner` and the validated section.
        repeatable: Whether the key may hold a list of sections.
        always: Whether it runs with its defaults when it is left out. It is then planned after all the others.
        on_when_empty: Whether the key with nothing after it runs it with its defaults, as `{}` does.
    """

    name: str
    keys: type[Any]
    plan: Callable[[Any, Any], None]
    repeatable: bool = False
    always: bool = False
    on_when_empty: bool = False


@dataclass(frozen=True)
class ReportSection:
    """A heading of the report, where a lower `order` is first. Sections with one title share their heading.

    `items` is given the study's `treelens.report.stored.StoredTables`, and yields `TextTable`s and `Plot`s.
    """

    title: str
    items: Reference[Callable[..., Any]]
    order: int = 50


@dataclass(frozen=True)
class Findings:
    """Sentences that open the report, where a lower `order` is first. `lines` yields them from the `StoredTables`."""

    lines: Reference[Callable[..., Any]]
    order: int = 50


@dataclass(frozen=True)
class TrainingNotes:
    """What the report says of a method's training.

    Attributes:
        summary: A sentence under the table of what it trained.
        loss: By model, a sentence under the curves of the loss.
        step: What a step of those curves is.
        variants_without_rate: Those that train nothing at their summary's `learning_rate`, which is then left out.
    """

    summary: str = ""
    loss: Mapping[str, str] = field(default_factory=dict)
    step: str = "Step"
    variants_without_rate: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlainText:
    """How `treelens parse` uses a method. One method `is_default` with --head, and one without."""

    needs_head: bool = False
    is_default: bool = False
    protocol: str | None = None
    decoder: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Method:
    """A way to get word-by-word matrices. The config, the commands, the plan and the report are built from these.

    Attributes:
        name: Its key in a config, its `--method`, and its `method` in the tables.
        label: What the report calls it, after the model's name.
        description: What the report's methods text says of it.
        scorer: Its `Scorer` class. A method that only trains has none.
        model: What it scores with: a model of transformers, a file, or nothing.
        decoding: How its matrices are decoded unless the user says otherwise.
        traits: What shared code and other methods' tables may select it by: "pmi" for an estimate of pointwise mutual
            information; "likelihood" if it gives each sentence's pseudo-log-likelihood; "baseline" to be counted
            again on every other system's sentences; "follows_gold" if its matrices are made from the gold tree;
            "diagnostic" if it is wrong on purpose, and so never the best system;
            "predicts_heads" if each row holds the probabilities of a word's head, with a root's on the diagonal; and
            "predicts_relations" if it gives each sentence a `Labelling`, which chooses the root too.
        parameters: A `Section` of its own keys, which its scorer is given.
        options: Which of the general options it takes. Any other is an error.
        max_words: Longer sentences are skipped and listed, unless the user sets another limit.
        sentence_costs: For a costly method, the floating-point operations of each wanted sentence, by position. It
            is given the `ScorerSetup`, the sentences and the wanted positions.
        uses_gpu: Whether its scoring jobs ask for one. By default, they do if its model is a transformer.
        resources: The memory and time of a scoring job. By default, those of one pass of its model.
        plain_text: Whether and how it can draw trees for text that has no annotation.
        version: Raise it when its scorer gives other numbers.
        config: "usual" gives it a section with `models`, `languages`, `sample`, the decodings and its `parameters`.
            None is for a method that another one's section runs.
        steps: Any jobs of its own, such as training.
        analyses: Steps that run on each of its systems, with the inputs `treebank` and `scores`, and no settings.
        on_request: Given the planned `Graph` and a path, the job for a target that is made only when it is asked for.
        tables: Any tables of its own.
        system_columns: Any columns that it adds to the `systems` table.
        report: Any sections of the report, and opening findings, of its own.
        usual_report: Whether its systems get the finding, table and figure that suit any method.
        model_labels: What the report calls any models of its own, by their name in the tables.
        detail_labels: What it calls the values that this method gives to `variant`, `probe` and `data_mode`.
        training_title: What the report calls the models that it trains, in the plural. By default, its label.
        training_notes: What else the report says of them.
        caveat: A sentence that is printed wherever its figures are.
    """

    name: str
    label: str
    description: Description = Description()
    scorer: Reference[type[Any]] | None = None
    model: Literal["transformer", "file"] | None = None
    decoding: Decoding = Decoding()
    traits: tuple[str, ...] = ()
    parameters: type[Any] | None = None
    options: tuple[Option, ...] = ()
    max_words: int | None = None
    sentence_costs: Reference[Callable[..., dict[int, float]]] | None = None
    uses_gpu: bool | None = None
    resources: Estimate | None = None
    plain_text: PlainText | None = None
    version: int = 1
    config: ConfigSection | Literal["usual"] | None = "usual"
    steps: tuple[Step[Any], ...] = ()
    analyses: tuple[Step[Any], ...] = ()
    on_request: Callable[[Any, str], Any] = lambda graph, path: None
    tables: tuple[Table, ...] = ()
    system_columns: tuple[SystemColumn, ...] = ()
    report: tuple[ReportSection | Findings, ...] = ()
    usual_report: bool = True
    model_labels: Mapping[str, str] = field(default_factory=dict)
    detail_labels: Mapping[str, str] = field(default_factory=dict)
    training_title: str = ""
    training_notes: TrainingNotes = TrainingNotes()
    caveat: str = ""

    @property
    def usual_root(self) -> str:
        """For a directed decoder."""
        return PREDICTED_ROOT if {"predicts_heads", "predicts_relations"} & set(self.traits) else "best"


def check_root(method: Method, decoding: Decoding) -> None:
    if decoding.root != PREDICTED_ROOT:
        return
    if method.usual_root != PREDICTED_ROOT:
        raise TreelensError(f"method '{method.name}' predicts no root; choose best, first or gold")
    if decoding.direction != DEPENDENT_TO_HEAD:
        raise TreelensError(f"a predicted root goes only with the direction {DEPENDENT_TO_HEAD}")
