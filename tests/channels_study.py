"""A study of a plug-in's methods with layers, heads and one channel. It runs apart, so that they stay unknown here."""

import sys

import numpy as np
from support import ROOT, command, sample, sample_text

LAYERS = "systems/depth/weights.txt/pretrained/en"
PLUG_IN = """
import numpy as np

from treelens.plugins import Method, SentenceScorer, Table, columns, register


def nearness(sentence):
    places = np.arange(len(sentence.words))
    return -np.abs(places[:, None] - places)


class Depth(SentenceScorer):
    def matrices(self, sentence):
        noise = self.generator(sentence).random((2, len(sentence.words), len(sentence.words)))
        return [noise[0], nearness(sentence), noise[1]]


def grid(sentence):
    near = nearness(sentence)
    return [[-near, near], [-near, -near]]


def sizes(comparison):
    yield [{"language": comparison.language, "systems": len(comparison.tested_systems())}]


def largest(built, aggregation):
    return aggregation.table("sizes").nlargest(1, "systems")[["language"]]


register(Method(name="depth", label="depth probe", scorer=Depth, model="file"))
register(Method(name="grid", label="", scorer=grid))
register(Method(name="flat", label="Flat", scorer=nearness, caveat="It knows no words."))
register(Table("largest", columns("text", "language"), finish=largest))
register(Table("sizes", columns("text", "language") + columns("int", "systems"), sizes))
"""


def _run(folder):
    for language in ("en", "fr"):
        (folder / language).write_text(sample_text(language, 0, 8), "utf-8")
    (folder / "mine.py").write_text(PLUG_IN)
    (folder / "weights.txt").write_text("none")
    generator = np.random.default_rng(0)
    sizes = [len(sentence.words) for sentence in sample()[:8]]
    np.savez(folder / "theirs.npz", *(generator.random((2, size, size)) for size in sizes))
    config = {
        "results": str(folder / "out"),
        "plugins": [str(folder / "mine.py")],
        "treebanks": {"files": {language: str(folder / language) for language in ("en", "fr")}},
        "depth": {"models": [str(folder / "weights.txt")]},
        "grid": {},
        "flat": {},
        "imported": {"name": "theirs", "axis": "layers", "files": {"en": str(folder / "theirs.npz")}},
        "report": {"sentences": 2},
    }
    command(sys.executable, "-c", f"import support; support.run_jobs({config}, report=True)", cwd=ROOT / "tests")


def channels_results(once):
    return once("channels", _run) / "out"
