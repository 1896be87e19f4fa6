"""Scores a small model of each architecture with each method, against a plain loop over transformers.

`make sweep` runs this file on all of them, and `python tests/sweep.py KIND…` on some.
"""

import copy
import re
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import architectures
import numpy as np
import torch
import transformers as hf
from architectures import VOCABULARY, text_part
from support import sentence

import treelens
from treelens.core.system import InputFormat
from treelens.methods.structural_probe.states import StatesReader
from treelens.models.devices.backend import Backend
from treelens.models.loading.checkpoint import locate
from treelens.models.passes.states import StatesTrial

TEXTS = [["The", "a", "hum", "."], ["The", "hum", "a", "!"], ["The", "a", "hum", "hi"]]
"""Two are equally long and one a piece longer, so that they are batched and padded."""
SENTENCES = [sentence(words, position=position) for position, words in enumerate(TEXTS, 1)]
SCORED, REFUSED, WRONG, TRACEBACK, NOT_BUILT = "scored", "refused", "wrong", "traceback", "not built"
_SPARE_ID = 200
_OTHER_ATTENTION = "(?<!Kimi)Linear|Lightning|Delta|Cross|Vision"


class Plain:
    """The definitions, on a model as transformers loads it."""

    def __init__(self, network, tokenizer):
        self.network, self.body, self.tokenizer = network, text_part(network), tokenizer
        one, other = (self.run([50, 60, 70, 75, 85, 95, last])[0][0] for last in (80, 90))
        self.causal = bool((one[:6] - other[:6]).abs().max() < 1e-4 * (one[6] - other[6]).abs().max())

    def run(self, ids, **arguments):
        return self.body(input_ids=torch.tensor([ids]), **arguments)

    def encode(self, words):
        ids, spans = [self.tokenizer.eos_token_id] * self.causal, []
        for index, word in enumerate(words):
            pieces = self.tokenizer.encode(" " * bool(index) + word)
            spans.append(list(range(len(ids), len(ids) + len(pieces))))
            ids += pieces
        return ids, spans

    def maps(self, ids):
        listed = getattr(self.run(ids, output_attentions=True), "attentions", None) or ()
        return [maps[0] for maps in listed if torch.is_tensor(maps) and maps.shape[2:] == (len(ids), len(ids))]

    def has_attention(self):
        return any(re.search("Attention|Attn", type(module).__name__) for module in self.body.modules())

    def attention_layers(self):
        """Their numbers. A hybrid's are read off its modules' names."""
        count = len(self.maps([50, 60, 70, 80, 90]))
        if count >= getattr(self.network.config.get_text_config(), "num_hidden_layers", 0):
            return list(range(1, count + 1))
        numbers = set()
        for name, module in self.body.named_modules(remove_duplicate=False):
            kind, place = type(module).__name__, re.search(r"layers\.(\d+)\.", name)
            is_attention = kind.endswith("Attention") and not re.search(_OTHER_ATTENTION, kind)
            if place and is_attention and not re.search("vis|audio", name):
                numbers.add(int(place[1]) + 1)
        return sorted(numbers)

    def attention(self, words):
        ids, spans = self.encode(words)
        maps = torch.cat(self.maps(ids)).numpy()
        return np.array([[maps[:, i][:, :, j].sum(2).mean(1) for j in spans] for i in spans]).transpose(2, 0, 1)

    def layers(self, ids):
        """(layers, pieces, width). Mamba and RWKV list no embeddings, and their last layer twice."""
        listed = list(self.run(ids, output_hidden_states=True).hidden_states)
        del listed[-2 if self.network.config.model_type in ("mamba", "falcon_mamba", "rwkv") else 0]
        return torch.cat(listed).numpy()

    def states(self, words):
        ids, spans = self.encode(words)
        return np.stack([self.layers(ids)[:, span].mean(1) for span in spans], 1)

    def masked(self, ids, hidden):
        return [self.tokenizer.mask_token_id if at in hidden else id_ for at, id_ in enumerate(ids)]

    def impacts(self, words):
        ids, spans = self.encode(words)

        def moved(one, other):
            alone, both = (self.layers(self.masked(ids, hidden))[:, one] for hidden in (one, one + other))
            return np.linalg.norm(alone - both, axis=2).mean(1)

        return np.array([[moved(one, other) for other in spans] for one in spans]).transpose(2, 0, 1)

    def _with_a_mean_piece(self):
        """A copy in which a piece that no text has is embedded as the mean, in every table of pieces."""
        network = copy.deepcopy(self.network)
        for table in network.modules():
            if table is network.get_input_embeddings() or getattr(table, "num_embeddings", 0) == VOCABULARY:
                rows = table(torch.arange(len(table.weight)))  # some scale or normalise their rows
                rows[_SPARE_ID] = rows.mean(0)
                table.forward = rows.__getitem__
        return network

    def _positions(self, ids):
        """Hiding a word moves no other, in a model that can be told the positions that it would take itself."""
        given = {"position_ids": torch.arange(len(ids))[None]}
        try:
            return given if torch.allclose(self.run(ids, **given)[0], self.run(ids)[0], atol=1e-6) else {}
        except (TypeError, ValueError, RuntimeError, IndexError):
            return {}

    def _log_probability(self, network, ids, hidden, place):
        if self.causal:
            hidden = [at for at in hidden if at < place]
            given = torch.tensor([[_SPARE_ID if at in hidden else id_ for at, id_ in enumerate(ids)]])
            visible = (given != _SPARE_ID).long()
            logits = network(input_ids=given, attention_mask=visible, **self._positions(ids)).logits[0, place - 1]
        elif network.config.model_type == "xlnet":
            unseen, target = torch.zeros(1, len(ids), len(ids)), torch.zeros(1, 1, len(ids))
            unseen[:, :, hidden], target[0, 0, place] = 1, 1
            logits = network(torch.tensor([ids]), perm_mask=unseen, target_mapping=target).logits[0, 0]
        else:
            logits = network(torch.tensor([self.masked(ids, hidden)])).logits[0, place]
        return logits.log_softmax(0)[ids[place]].item()

    def cpmi(self, words):
        (ids, spans), network = self.encode(words), self._with_a_mean_piece() if self.causal else self.network

        def word(own, also):
            return sum(self._log_probability(network, ids, own[k:] + also, at) for k, at in enumerate(own))

        matrix = np.zeros((len(spans),) * 2)
        for i, own in enumerate(spans):
            alone = word(own, [])
            for j, other in enumerate(spans[:i] if self.causal else spans):
                matrix[i, j] = 0 if i == j else alone - word(own, other)
        return matrix[None]


def _close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3 * np.abs(expected).max() + 1e-5)


def _attention(plain, folder, tokenizer):
    scores = treelens.score(SENTENCES, "attention", folder, tokenizer=tokenizer)
    assert scores.causal == plain.causal
    assert sorted({layer for layer, _ in scores.channels}) == plain.attention_layers()
    for matrices, words in zip(scores.matrices, TEXTS, strict=True):
        _close(matrices, plain.attention(words))


def _weighted_attention(plain, folder, tokenizer):
    """Its own check shows that these are the values. Here, each weight must be attention times a piece's length."""
    words = ["The", "a", "a"]  # one piece each
    (weighted,) = treelens.score([sentence(words)], "weighted_attention", folder, tokenizer=tokenizer).matrices
    attention = plain.attention(words)
    _close(weighted, attention * (weighted.sum(1) / attention.sum(1))[:, None])


def _states(plain, folder, tokenizer):
    trial = StatesTrial(locate(str(folder), tokenizer=str(tokenizer)), Backend.select("cpu"))
    for read, words in zip(StatesReader(trial, InputFormat(), False, 0, None).read(SENTENCES), TEXTS, strict=True):
        _close(read.states.numpy(), plain.states(words))


def _cpmi(plain, folder, tokenizer):
    scores = treelens.score(SENTENCES[:1], "cpmi", folder, tokenizer=tokenizer)
    assert scores.causal == plain.causal
    _close(scores.matrices[0], plain.cpmi(TEXTS[0]))


def _perturbed_masking(plain, folder, tokenizer):
    (matrices,) = treelens.score(SENTENCES[:1], "perturbed_masking", folder, tokenizer=tokenizer).matrices
    assert not plain.causal
    _close(matrices, plain.impacts(TEXTS[0]))


METHODS = {
    "attention": _attention,
    "weighted attention": _weighted_attention,
    "hidden states": _states,
    "CPMI": _cpmi,
    "perturbed masking": _perturbed_masking,
}


def outcomes(kind, folder):
    """Whether it has attention, and by method, the outcome and its cause. None if no small one can be built."""
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    architectures.save_tokenizer(folder / "tokenizer")
    try:
        network = architectures.build(kind, folder / "model")
        with torch.no_grad():
            plain = Plain(network, hf.AutoTokenizer.from_pretrained(folder / "tokenizer"))
    except Exception as error:  # its config has sizes that the general rules do not know, or it needs more than text
        return None, {NOT_BUILT: (NOT_BUILT, f"{type(error).__name__}: {str(error).strip()[:150]!r}")}
    found = {}
    with torch.no_grad():
        for method, check in METHODS.items():
            try:
                check(plain, folder / "model", folder / "tokenizer")
                found[method] = SCORED, ""
            except treelens.TreelensError as error:
                found[method] = REFUSED, str(error).replace(str(folder / "model"), kind)
            except AssertionError:
                found[method] = WRONG, traceback.format_exc()
            except Exception:
                found[method] = TRACEBACK, traceback.format_exc()
    return plain.has_attention(), found


def _in_a_scratch_folder(kind):
    with tempfile.TemporaryDirectory() as folder:
        return outcomes(kind, Path(folder))


def main(kinds):
    counts, with_attention = {method: Counter() for method in METHODS}, Counter()
    with ProcessPoolExecutor(2, initializer=torch.set_num_threads, initargs=[1]) as pool:
        for kind, (has_attention, found) in zip(kinds, pool.map(_in_a_scratch_folder, kinds), strict=True):
            for method, (outcome, cause) in found.items():
                print(f"{kind}\t{method}\t{outcome}\t{cause}", flush=True)
                counts.get(method, Counter())[outcome] += 1
            if has_attention:
                with_attention[found["attention"][0]] += 1
    print(f"\ntransformers {hf.__version__}: {counts['attention'].total()} of {len(kinds)} architectures were built")
    for method, count in counts.items():
        print(f"{method}: " + ", ".join(f"{count[each]} {each}" for each in (SCORED, REFUSED, WRONG, TRACEBACK)))
    print(f"of the {with_attention.total()} that have attention, {with_attention[SCORED]} are scored")
    has_faults = any(count[WRONG] or count[TRACEBACK] for count in counts.values())
    return has_faults or with_attention[SCORED] < 0.9 * with_attention.total()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or architectures.KINDS))
