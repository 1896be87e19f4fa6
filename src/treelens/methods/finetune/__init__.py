"""Fine-tuning under a biaffine parser, and what it does to attention (Ravishankar et al. 2021)."""

from treelens.methods.finetune import description, outputs
from treelens.methods.finetune.config import FinetuneSection
from treelens.methods.finetune.plan import plan
from treelens.methods.finetune.steps import PARSE, TRAIN, TRAIN_SNAPSHOT, TRAIN_TRIAL
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="parser",
        label="parser",
        description=description.PARSER,
        config=ConfigSection("finetune", FinetuneSection, plan),
        steps=(TRAIN, TRAIN_SNAPSHOT, TRAIN_TRIAL, PARSE),
        tables=outputs.TABLES,
        report=outputs.REPORT,
        detail_labels=outputs.DETAIL_LABELS,
        training_title="parsers",
        training_notes=description.TRAINING_NOTES,
    ),
    # In the `skipped` table, this names the sentences that fine-tuning left out.
    Method(name="training", label="", config=None),
)
