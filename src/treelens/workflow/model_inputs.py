"""Whether a stored result's model was fed just what the plan would feed it, and so need not run again."""

from dataclasses import asdict, replace
from typing import Any

from treelens import upgrade
from treelens.core.input_format import AUTO, InputFormat
from treelens.errors import TreelensError
from treelens.jobs.job import Job
from treelens.jobs.pins import parts_among
from treelens.jobs.settings import TrainingSettings
from treelens.models.alignment import Aligner
from treelens.models.checkpoint import Checkpoint
from treelens.store.provenance import Record


def _changes(before: InputFormat, now: InputFormat) -> str | None:
    old, new = before.differences(now), now.differences(before)
    return "; ".join(f"{key}: {old[key]} → {new[key]}" for key in new) or None


def _by_the_tokenizer(
    checkpoint: Checkpoint, before: InputFormat | None, now: InputFormat, method: str | None
) -> str | None:
    causal = not upgrade.is_encoder(checkpoint)  # if in doubt, a start token is taken to matter
    try:
        if before is None and (fault := upgrade.known_fault(checkpoint)):
            return fault
        fed_before = Aligner(checkpoint, before, causal).fed if before else upgrade.released_input(checkpoint, method)
        return _changes(fed_before.as_format(), Aligner(checkpoint, now, causal).fed.as_format())
    except TreelensError:  # the job will say why
        return "its model must be checked again"


def _by_the_record(job: Job[Any], record: Record, before: InputFormat | None, now: InputFormat) -> str | None:
    """For a model that is not on this machine."""
    parts = parts_among(record.sources)
    is_wordpiece = any("vocab.txt" in part.files and "bpe.codes" not in part.files for part in parts)
    if before is not None:
        return None if is_wordpiece and before.start_token == now.start_token else _changes(before, now)
    # Only the BERT families were ever fine-tuned, or run without transformers.
    is_bert = "transformers" not in record.stored["libraries"] or isinstance(job.settings, TrainingSettings)
    if not is_bert:
        return "the release that scored it did not check its model against transformers"
    is_deleted_folder = parts[0].revision is None  # which can never run again; the tables say how it was fed
    return None if is_wordpiece or is_deleted_folder else _changes(InputFormat("words"), replace(now, start_token=AUTO))


def why_fed_otherwise(job: Job[Any], record: Record, before: InputFormat | None) -> str | None:
    """`before` is the record's input format, which a release up to 0.2 did not store."""
    now: InputFormat = job.settings.input_format
    if now.chat_template != bool(before and before.chat_template):
        return _changes(before or InputFormat("words"), now)
    checkpoint = upgrade.checkpoint_behind(record.sources)
    if checkpoint is None:
        return _by_the_record(job, record, before, now)
    options = job.options
    allowed = replace(
        checkpoint, trust_remote_code=options.trust_remote_code, allow_unused_weights=options.allow_unused_weights
    )
    method = getattr(getattr(job.settings, "system", None), "method", None)
    question = [before and asdict(before), asdict(now), method, options.trust_remote_code, options.allow_unused_weights]
    reason: str | None = upgrade.noted(
        question, record.sources, lambda: _by_the_tokenizer(allowed, before, now, method)
    )
    return reason
