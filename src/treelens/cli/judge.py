"""Judges files of minimal pairs, and prints the accuracy in each paradigm."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from treelens.analysis.accuracy import accuracy
from treelens.cli.common import parse_head
from treelens.core.readings import heads_named
from treelens.core.system import InputFormat, SystemId, variant_name
from treelens.models.loading.checkpoint import split_revision
from treelens.plan.request import ScoreOptions, removed_heads
from treelens.plan.settings import JudgeSettings, PairSelection
from treelens.plan.tables import JUDGEMENTS
from treelens.report import wording
from treelens.report.items import Cell, text_frame
from treelens.store.tables import read_as
from treelens.workflow.standalone import judge_files

_COLUMNS: dict[str, Cell] = {
    **{name: name for name in ("paradigm", "pairs", "accuracy")},
    "95% interval": wording.interval,
    **{name: name for name in ("ties", "skipped")},
}


def judge(
    files: Sequence[Path], model: str, asked: ScoreOptions, pairs: PairSelection, zero: str, mean: str, out: Path
) -> str:
    """`zero` and `mean` list heads as `8-5,9-6`. Returns what the command prints."""
    by_zero, by_mean = removed_heads(
        *([parse_head(head.strip()) for head in heads.split(",") if head] for heads in (zero, mean))
    )
    removed = {way: heads_named(heads) for way, heads in (("zero", by_zero), ("mean", by_mean)) if heads}
    system = SystemId("pairs", "judge", split_revision(model)[0], variant_name(removed), precision=asked.precision)
    judge_files(files, model, asked, JudgeSettings(system, pairs, InputFormat.taken_from(asked), by_zero, by_mean), out)
    judgements = read_as(out / "judgements.parquet", JUDGEMENTS)
    rows = [{"paradigm": name} | accuracy(alike) for name, alike in judgements.groupby("paradigm", sort=False)]
    if len(rows) > 1:
        rows.append({"paradigm": "all"} | accuracy(judgements))
    table = text_frame(pd.DataFrame(rows), _COLUMNS).to_string(index=False)
    return f"{table}\n\nIn percent; a tie is not correct. Each pair is in {out / 'judgements.parquet'}"
