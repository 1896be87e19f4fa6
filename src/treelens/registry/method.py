"""The one declaration behind which a method keeps everything that is particular to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from treelens.core.decoding import Decoding
from treelens.core.reference import Reference
from treelens.core.table import Table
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
    """

    name: str
    keys: type[Any]
    plan: Callable[[Any, Any], None]
    repeatable: bool = False
    always: bool = False


@dataclass(frozen=True)
class ReportSection:
    """A heading of the report. `items` yields its tables and figures from the study's tables; a lower `order` is first."""

    title: str
    items: Reference[Callable[..., Any]]
    order: int = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class Method:
    """A way to get word-by-word matrices. The config, the commands, the plan and the report are built from these.

    Attributes:
        name: Its key in a config, its `--method`, and its `method` in the tables.
        label: What the report calls it, after the model's name.
        scorer: Its `Scorer` class. A method that only trains has none.
        model: What it scores with: a model of transformers, a file, or nothing.
        decoding: How its matrices are decoded unless the user says otherwise.
        traits: What other methods' tables may select it by: "pmi" for an estimate of pointwise mutual information,
            and "likelihood" if it gives each sentence's pseudo-log-likelihood.
        parameters: A `Section` of its own keys, which its scorer is given.
        options: Which of the general options it takes. Any other is an error.
        max_words: Longer sentences are skipped and listed, unless the user sets another limit.
        sentence_costs: For a costly method, the floating-point operations of each wanted sentence, by position. It
            is given the model, the sentences, the wanted positions and the number of context words.
        resources: The memory and time of a scoring job. By default, those of one pass of its model.
        version: Raise it when its scorer gives other numbers.
        config: "usual" gives it a section with `models`, `languages`, `sample`, the decodings and its `parameters`.
            None is for a method that another one's section runs.
        steps: Any jobs of its own, such as training.
        tables: Any tables of its own.
        report: Any sections of the report of its own.
        training_title: What the report calls the models that it trains, in the plural. By default, its label.
        caveat: A sentence that is printed wherever its figures are.
    """

    name: str
    label: str
    scorer: Reference[type[Any]] | None = None
    model: Literal["transformer", "file"] | None = None
    decoding: Decoding = Decoding()
    traits: tuple[str, ...] = ()
    parameters: type[Any] | None = None
    options: tuple[Option, ...] = ()
    max_words: int | None = None
    sentence_costs: Reference[Callable[..., dict[int, float]]] | None = None
    resources: Estimate | None = None
    version: int = 1
    config: ConfigSection | Literal["usual"] | None = "usual"
    steps: tuple[Step[Any], ...] = ()
    tables: tuple[Table, ...] = ()
    report: tuple[ReportSection, ...] = ()
    training_title: str = ""
    caveat: str = ""
