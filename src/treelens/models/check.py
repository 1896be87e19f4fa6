"""Tries a model as scoring would, so that its problems show before a study is run."""

from collections.abc import Callable
from dataclasses import dataclass

from treelens.core.input_format import InputFormat
from treelens.errors import TreelensError
from treelens.models.alignment import Aligner
from treelens.models.attention import AttentionTrial
from treelens.models.backend import Backend
from treelens.models.checkpoint import Checkpoint
from treelens.models.predictions import PredictionTrial


@dataclass(frozen=True)
class ModelCheck:
    """`aligner` counts pieces as scoring would. A problem is the error with which that kind of scoring would stop."""

    aligner: Aligner
    attention_problem: str | None
    cpmi_problem: str | None

    def problems(self) -> list[str]:
        by_use = {"its attention": self.attention_problem, "CPMI": self.cpmi_problem}
        return [f"{use} would be refused: {problem}" for use, problem in by_use.items() if problem]


def _try_attention(checkpoint: Checkpoint, backend: Backend) -> Aligner:
    return AttentionTrial(checkpoint, backend).aligner(InputFormat())


def _try_cpmi(checkpoint: Checkpoint, backend: Backend) -> Aligner:
    return PredictionTrial(checkpoint, backend).aligner(InputFormat())


def check_model(checkpoint: Checkpoint) -> ModelCheck:
    """Try the model on the CPU for attention and for CPMI. It is an error if neither works."""
    backend, aligners = Backend.select("cpu"), []

    def problem_of(attempt: Callable[[Checkpoint, Backend], Aligner]) -> str | None:
        try:
            aligners.append(attempt(checkpoint, backend))
        except TreelensError as error:
            return str(error)
        return None

    attention_problem, cpmi_problem = problem_of(_try_attention), problem_of(_try_cpmi)
    if not aligners:
        raise TreelensError(attention_problem)
    return ModelCheck(aligners[0], attention_problem, cpmi_problem)
