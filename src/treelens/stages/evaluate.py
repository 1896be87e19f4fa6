"""Writes one system's own tables."""

from treelens.jobs.settings import NoSettings
from treelens.jobs.task import Task
from treelens.registry.tables import ARC_LENGTHS, COUNTS, RELATIONS, UUAS
from treelens.results.count import count_trees
from treelens.results.selection import select
from treelens.results.treebank import TreebankFile
from treelens.store.tables import write_table
from treelens.store.trees import TreesFile


def run(task: Task[NoSettings]) -> None:
    treebank, trees = TreebankFile(task.inputs["treebank"]), TreesFile(task.inputs["trees"])
    counts = count_trees(treebank, trees, select(treebank, trees.header.selection))
    write_table(task.outputs["uuas"], UUAS, counts.uuas, task.recorder)
    write_table(task.outputs["relations"], RELATIONS, counts.relations, task.recorder)
    write_table(task.outputs["arc_lengths"], ARC_LENGTHS, counts.arc_lengths, task.recorder)
    write_table(task.outputs["counts"], COUNTS, counts.counts, task.recorder)
