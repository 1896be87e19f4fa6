"""Names a treebank's faults or prints its statistics, alone or as a model would read it."""

from collections.abc import Sequence
from pathlib import Path

from treelens.corpus.describe import describe
from treelens.corpus.notes import Notes
from treelens.corpus.reader import read, read_valid
from treelens.corpus.sentence import Sentence
from treelens.models.checkpoint import Checkpoint, locate


def _check_with_model(files: Sequence[Path], checkpoint: Checkpoint) -> None:
    from treelens.models.check import check_model  # which imports torch

    checked = check_model(checkpoint)
    for problem in checked.problems():
        print(f"  {problem}")
    aligner = checked.aligner
    words = unknown_words = 0
    for sentence in read(files):
        if isinstance(sentence, Sentence):
            aligned = aligner.align(sentence)
            words += len(sentence.words)
            unknown_words += aligned.unknown_words
            if reason := aligner.too_long(aligned):
                print(f"  sentence {sentence.sent_id} would be skipped: {reason}")
    print(f"  words unknown to {checkpoint.name}: {unknown_words} ({unknown_words / words:.1%})")


def check(
    files: Sequence[Path], model: str | None, tokenizer: str | None, trust_remote_code: bool, allow_unused_weights: bool
) -> None:
    notes = Notes()
    counts = describe(read_valid(files, notes=notes))
    print(f"{', '.join(map(str, files))}: {'usable, with faults' if notes.has_faults else 'valid'}")
    for name, count in counts.items():
        print(f"  {name}: {count}")
    for line in notes.lines():
        print(f"  note: {line}")
    if model:
        _check_with_model(files, locate(model, trust_remote_code, tokenizer, allow_unused_weights=allow_unused_weights))
