"""Makes a job from a step, with the versions of the code that will decide its result."""

from collections.abc import Mapping, Sequence

from treelens.core.decoding import Decoding
from treelens.decoding.decoders import word_limit
from treelens.jobs.job import Job
from treelens.jobs.settings import DecodeSettings, Excerpt, ScoreSettings
from treelens.jobs.step import SettingsT, Step
from treelens.jobs.task import RunOptions
from treelens.registry.method import Method
from treelens.registry.versions import versions_of


def new_job(
    step: Step[SettingsT],
    name: str,
    settings: SettingsT,
    inputs: Mapping[str, str],
    options: RunOptions | None = None,
    temporary: bool = False,
) -> Job[SettingsT]:
    shard = settings.shard if isinstance(settings, ScoreSettings) else None
    outputs = {output: pattern.format(name=name, shard=shard) for output, pattern in step.outputs.items()}
    return Job(step, settings, dict(inputs), outputs, versions_of(step, settings), options or RunOptions(), temporary)


def decode_settings(
    method: Method, decodings: Sequence[Decoding], limits: Mapping[str, int], excerpt: Excerpt | None = None
) -> DecodeSettings:
    """With the defaults written out, so that a change to one in the code reruns the job."""
    uses_default = any(decoding.symmetrisation is None and not decoding.directed for decoding in decodings)
    usual = method.decoding.symmetrisation if uses_default else None
    return DecodeSettings(
        tuple(decodings), excerpt, usual, word_limit([decoding.decoder for decoding in decodings], limits)
    )
