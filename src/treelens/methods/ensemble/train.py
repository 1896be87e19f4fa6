"""Weighs a model's heads on the selection set's gold trees, from stored matrices."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from treelens.corpus.marks import marks
from treelens.errors import TreelensError
from treelens.models.ensemble import Ensemble, as_json
from treelens.stages import trained
from treelens.stages.model import pinned
from treelens.stages.task import Task
from treelens.store.scores import ScoresFile
from treelens.training.loop import Course, train
from treelens.training.optimiser import Optimiser

_MIN_STEPS = 200
"""A few epochs over a few trees would be too few steps to learn anything."""
_MAX_GRADIENT_NORM = 5.0


def _choose(files: Sequence[ScoresFile], last: int, count: int | None, seed: int) -> list[set[int]]:
    """Each file's positions: the front of one seeded order, so that a smaller choice lies inside a larger one."""
    offered = [
        (index, scored.position)
        for index, file in enumerate(files)
        for scored in file.read([])
        if scored.position <= last and not scored.skipped
    ]
    if len(offered) < (count or 1):
        raise TreelensError(
            f"config key ensemble: {count or 'some'} gold trees are wanted, but the selection set has {len(offered)}. "
            "It holds only the sentences that attention was computed for, so a `sample` shrinks it"
        )
    taken = [offered[at] for at in np.random.default_rng(seed).permutation(len(offered))[:count]]
    return [{position for own, position in taken if own == index} for index in range(len(files))]


def run(task: Task) -> None:
    settings, treebanks = task.settings, trained.treebanks(task)
    files = [ScoresFile(task.inputs[f"attention/{treebank.header['language']}"]) for treebank in treebanks]
    chosen = _choose(files, settings["selection_positions"], settings["gold_trees"], settings["seed"])
    data: list[tuple[Tensor, Tensor]] = []
    seen: set[str] = set()
    for treebank, file, positions in zip(treebanks, files, chosen, strict=True):
        for sentence, scored in treebank.pair(file.read(positions=positions)):
            heads = [(head or word) - 1 for word, head in enumerate(sentence.heads, 1)]
            data.append((torch.from_numpy(scored.matrices).sqrt().half(), torch.tensor(heads)))
            seen |= marks(sentence)

    ensemble = Ensemble(len(files[0].channels))

    def loss(batch: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        return -torch.cat([ensemble(roots.float()).gather(1, heads[:, None]) for roots, heads in batch]).sum()

    words, size = [len(heads) for _, heads in data], settings["batch_size"]
    steps = max(_MIN_STEPS, settings["epochs"] * math.ceil(len(data) / size))
    # Nothing is padded here, so batches need not be of like lengths, and are better mixed.
    course = Course(data, [0] * len(data), words, size, settings["seed"], settings["epochs"], steps, decay=True)
    optimiser = Optimiser(ensemble, lambda _: settings["learning_rate"], _MAX_GRADIENT_NORM)
    history = train(optimiser, loss, course, trained.checkpoints_of(task))

    system, checkpoint = files[0].header["system"], pinned(task)
    about = {
        **{name: system[name] for name in ("model", "variant", "seed")},
        **{"revision": checkpoint.revision, "model_sha256": checkpoint.weights_sha256()},
        "treebanks": [[treebank.header[name] for name in ("name", "release", "licence")] for treebank in treebanks],
        **{"selection_positions": settings["selection_positions"], "gold_trees": len(data)},
        **{"channels": len(files[0].channels), "trained_on": sorted(seen)},
    }
    task.recorder.write_text(task.outputs["weights"], [as_json(ensemble, about)])
    found = {"sentences": len(data), "words": sum(words), "learning_rate": settings["learning_rate"]}
    trained.finish(task, history, found)
