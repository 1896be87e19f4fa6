"""Tries a model as scoring would, so that its problems show before a study is run."""

from collections.abc import Callable
from dataclasses import dataclass

from treelens.errors import TreelensError
from treelens.models.alignment import Aligner
from treelens.models.attention import AttentionModel
from treelens.models.backend import Backend
from treelens.models.checkpoint import Checkpoint, locate
from treelens.models.families import family
from treelens.models.masking import cpmi
from treelens.models.predictors import load_predictor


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
    return Aligner(checkpoint, start_token=AttentionModel(checkpoint, backend).causal)


def _try_cpmi(checkpoint: Checkpoint, backend: Backend) -> Aligner:
    causal = family(checkpoint) == "causal"
    aligner = Aligner(checkpoint, start_token=causal)
    cpmi(load_predictor(checkpoint, backend, aligner.mask), [aligner.align(["a", "a"])], causal, backend)
    return aligner


def check_model(model: str, trust_remote_code: bool = False, tokenizer: str | None = None) -> ModelCheck:
    """Load the model on the CPU for attention and for CPMI. It is an error if neither works; arguments as `locate`."""
    checkpoint, backend = locate(model, trust_remote_code, tokenizer), Backend.select("cpu")
    aligners = []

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
