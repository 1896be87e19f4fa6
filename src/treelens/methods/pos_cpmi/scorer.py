"""CPMI between a word's part of speech and the other words, read by a probe (Hoover et al. 2021)."""

from collections.abc import Sequence

from treelens.corpus.marks import text_mark
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.models.alignment import Aligned
from treelens.models.masking import Result, tag_cpmi
from treelens.models.probes import Probe
from treelens.models.tuned_weights import load_weights
from treelens.scorers import cpmi
from treelens.scorers.base import TRAINED_ON, UNSEEN_TAG, Options


class Scorer(cpmi.Scorer):
    def __init__(self, options: Options) -> None:
        if options.weights is None:
            raise TreelensError("method 'pos_cpmi' needs a probe, which the config's `pos_cpmi` section trains")
        stored = load_weights(options.weights, "probe")
        header = stored.header
        if header["model_sha256"] != options.model.weights_sha256():
            raise TreelensError(f"{options.weights} was trained on '{header['model']}', not '{options.model.name}'")
        super().__init__(options)
        self._column, self._trained_on = header["column"], set(header["trained_on"])
        self._index = {tag: index for index, tag in enumerate(header["tags"])}
        self._probe = Probe(header["probe"], header["width"], len(self._index))
        self._probe.load_state_dict(stored.tensors)
        self._probe.to(self._backend.device).eval()
        self.named = {"probe": f"{header['probe']}-{self._column}"}

    def _tags(self, sentence: Sentence) -> Sequence[str]:
        tags: Sequence[str] = getattr(sentence, self._column)
        return tags

    def _unfit(self, sentence: Sentence, aligned: Aligned) -> str | None:
        if text_mark(sentence) in self._trained_on:
            return TRAINED_ON
        if unseen := [tag for tag in self._tags(sentence) if tag not in self._index]:
            return f"{UNSEEN_TAG} {self._column.upper()} tag '{unseen[0]}'"
        return super()._unfit(sentence, aligned)

    def _compute(self, sentence: Sentence, aligned: Aligned) -> Result:
        tags = [self._index[tag] for tag in self._tags(sentence)]
        return tag_cpmi(self._predictor, lambda states: self._probe(states)[0], tags, aligned, self._backend)
