"""Writes one system's own tables."""

from treelens.results.count import count_trees
from treelens.results.selection import chosen
from treelens.results.treebank import TreebankFile
from treelens.stages.task import Task
from treelens.store.tables import write_table
from treelens.store.trees import TreesFile


def run(task: Task) -> None:
    treebank, trees = TreebankFile(task.inputs["treebank"]), TreesFile(task.inputs["trees"])
    subset, positions = chosen(treebank, trees.header["selection"])
    for name, table in count_trees(treebank, trees, positions, subset, len(positions)).items():
        write_table(task.outputs[name], name, table, task.recorder)
