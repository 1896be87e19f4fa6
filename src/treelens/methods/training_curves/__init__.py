"""Syntax over the course of training: any method's figures along a series of checkpoints. It has no jobs."""

from treelens.config.fields import Listed, Section, Text
from treelens.methods.training_curves import outputs
from treelens.registry.method import ConfigSection, Method


class TrainingCurvesSection(Section):
    relations: Listed[Text] = ["nsubj", "obj", "amod", "case"]


DECLARED = (
    Method(
        name="training_curves",
        label="",
        config=ConfigSection("training_curves", TrainingCurvesSection, lambda planner, section: None, always=True),
        tables=outputs.TABLES,
        report=outputs.REPORT,
    ),
)
