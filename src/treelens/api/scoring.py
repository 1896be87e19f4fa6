"""From a treebank's files to sentences, and from sentences to matrices."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from treelens.api.records import Scores, Where, checked_sentences
from treelens.core.input_format import NO_TOKEN, InputFormat
from treelens.corpus.reader import read_valid
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.models.model import open_model, using
from treelens.models.session import Session
from treelens.registry.method import Method
from treelens.scoring.request import ScoreRequest, check_option, scoring_method
from treelens.scoring.run import build_scorer, parameters_of, run_scorer
from treelens.scoring.scorer import ScorerSetup
from treelens.store.scores import Scored

ScoringFunction = Callable[[Sentence], ArrayLike]


def read_treebank(*files: Where, skip_invalid: bool = False) -> list[Sentence]:
    """Read the sentences of one treebank.

    Args:
        files: Its parts in order: CoNLL-U, CoNLL-U Plus, CoNLL-X, CoNLL-2009 or Malt-TAB, plain or gzipped.
        skip_invalid: Leave out broken sentences with a warning, where they would be an error.

    Example:
        >>> sentences = read_treebank("en_pud-ud-test.conllu")
        >>> sentences[0].words, sentences[0].heads
    """
    for file in files:
        if not isinstance(file, str | PathLike):
            raise TreelensError(f"read_treebank takes each file as an argument, not a {type(file).__name__}")
    return list(read_valid([Path(file) for file in files], skip_invalid))


def _method(method: str | ScoringFunction) -> Method:
    if isinstance(method, str):
        return scoring_method(method)
    if not callable(method):
        raise TreelensError(f"a method is a name or a function of a sentence, not {type(method).__name__}")
    name = getattr(method, "__name__", type(method).__name__).strip("<>")
    return Method(name=name, label=name, scorer=method)  # type: ignore[arg-type]


def _over_the_limit_apart(sentences: list[Sentence], limit: int | None) -> list[Sentence]:
    """Joined treebanks repeat positions, and a sentence that is skipped must not take its namesakes with it."""
    return [
        replace(sentence, position=-index) if limit and len(sentence.words) > limit else sentence
        for index, sentence in enumerate(sentences, 1)
    ]


def _unknown_share(results: list[Scored]) -> float | None:
    counts = [result.unknown_words for result in results if result.unknown_words is not None]
    return sum(counts) / sum(result.words for result in results) if counts else None


def scorer(
    method: str | ScoringFunction,
    model: Any = None,
    *,
    tokenizer: Any = None,
    language: str = "und",
    context_words: int = 0,
    precision: str = "float32",
    device: str = "auto",
    seed: int = 0,
    protocol: str = "hoover2021",
    trust_remote_code: bool = False,
    probe: Where | None = None,
    random_weights: bool = False,
    allow_overlap: bool = False,
    max_words: int | None = None,
    spacing: str = "text",
    start_token: str | None = "auto",
    chat_template: bool = False,
    allow_unused_weights: bool = False,
    **parameters: Any,
) -> Callable[[Iterable[Sentence]], Scores]:
    """Load a method's model once, and return a function from sentences to `Scores`.

    Args:
        method: A method's name, or a function from a `Sentence` of n words to an array of shape (n, n),
            (layers, n, n) or (layers, heads, n, n).
        model: A hub name, `name@revision` or a folder; a file, for a method that takes one; or a model of
            transformers that is already in memory, which is left as it was.
        tokenizer: The tokenizer of a model in memory. For any other model, a name or a folder to take it from.
        language: The `language` in tables.
        context_words: For a method that reads context, add neighbouring sentences up to this many words.
        precision: "float32" or "bfloat16".
        device: "auto", "cpu" or "cuda".
        seed: For random scores or weights.
        protocol: For a method whose matrices depend on which words are kept.
        trust_remote_code: Let the model run the Python code that comes with it.
        probe: A file that a study trained on top of the model.
        random_weights: A control: the architecture, untrained.
        allow_overlap: Score even sentences that the probe learnt from, and label the result so.
        max_words: Skip longer sentences, in place of the method's usual limit.
        spacing: "text" gives a transformer the sentence's own spaces, and "words" each word alone, after a space.
        start_token: For a left-to-right model: "auto", "none", or a token of its vocabulary.
        chat_template: Give the sentence as the user's turn in the model's chat template.
        allow_unused_weights: Accept a model with layers that its config leaves out, or a tokenizer too small for it.
        parameters: Any keys of the method's own.

    Example:
        >>> run = scorer("attention", "google-bert/bert-base-multilingual-cased")
        >>> english, french = run(read_treebank("en.conllu")), run(read_treebank("fr.conllu"))
    """
    declared = _method(method)
    is_in_memory = model is not None and not isinstance(model, str | PathLike)
    if not (declared.config == "usual" and declared.model == "transformer"):  # a plug-in's scorer says if it cannot
        check_option(declared, "model_object", is_in_memory, "model in memory")
    opened = partial(open_model, model, tokenizer, trust_remote_code, chat_template, allow_unused_weights)
    transformer = opened() if is_in_memory else None
    request = ScoreRequest(
        declared,
        model=transformer.name if transformer else model and str(model),
        tokenizer=None if tokenizer is None else str(getattr(tokenizer, "name_or_path", tokenizer)),
        language=language,
        context_words=context_words,
        precision=precision,
        seed=seed,
        probe=Path(probe) if probe else None,
        random_weights=random_weights,
        allow_overlap=allow_overlap,
        max_words=max_words,
        parameters=parameters,
        input_format=InputFormat(spacing, start_token or NO_TOKEN, chat_template),
    )
    system = request.system()
    if declared.model == "transformer" and not is_in_memory:  # only now, so that no mistake waits for a download
        transformer = opened()
    setup = ScorerSetup(
        transformer=transformer,
        file=Path(model).expanduser() if declared.model == "file" else None,
        weights=request.probe,
        variant=system.variant,
        device=device,
        precision=precision,
        context_words=context_words,
        protocol=protocol,
        seed=seed,
        allow_overlap=allow_overlap,
        parameters=parameters_of(declared, parameters),
        input_format=request.input_format,
    )
    session = Session()
    with session.active(), using(transformer):
        loaded = build_scorer(declared, setup)

    def run(sentences: Iterable[Sentence]) -> Scores:
        given = checked_sentences(sentences)
        numbered = _over_the_limit_apart(given, request.word_limit())
        wanted = {sentence.position for sentence in numbered}
        with session.active(), using(transformer):
            results = list(run_scorer(loaded, lambda: numbered, wanted, declared.name, request.word_limit()))
        return Scores(
            sentences=[sentence for sentence, result in zip(given, results, strict=True) if not result.skipped],
            matrices=[result.matrices for result in results if result.matrices is not None],
            channels=list(loaded.channels),
            skipped={
                sentence.position: result.skipped
                for sentence, result in zip(given, results, strict=True)
                if result.skipped
            },
            system=asdict(
                replace(loaded.identify(system).with_input(loaded.fed), unknown_share=_unknown_share(results))
            ),
            causal=loaded.causal,
            method=declared,
            labellings=[result.labelling for result in results if result.labelling] or None,
        )

    return run


def score(sentences: Iterable[Sentence], method: str | ScoringFunction, model: Any = None, **options: Any) -> Scores:
    """Turn each sentence into word-by-word matrices.

    Args:
        sentences: As `read_treebank` gives them. Any context comes from a sentence's neighbours in this list.
        method, model, options: As for `scorer`.

    Returns:
        `Scores`, whose `matrices[i]` has shape (channels, n, n).

    Example:
        >>> heads = score(sentences, "attention", "google-bert/bert-base-multilingual-cased")
        >>> mine = score(sentences, "attention", my_model, tokenizer=my_tokenizer)
        >>> chance = score(sentences, lambda sentence: np.random.rand(len(sentence.words), len(sentence.words)))
    """
    return scorer(method, model, **options)(sentences)
