"""The schema of every table. A column's name decides its type, so that it means the same everywhere."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from treelens.store import parquet
from treelens.store.provenance import Recorder
from treelens.store.trees import READING as _READING_TYPES

SYSTEM = ["language", "method", "model", "variant", "probe", "data_mode", "seed", "context_words", "precision"]
READING = list(_READING_TYPES)
WAY = READING[2:]
"""How a channel was decoded."""
RUN = ["model", "variant", "data_mode", "seed"]
"""One fine-tuned model."""

HEADS = [*RUN, "precision", "protocol"]
"""One model's attention heads under one protocol."""
PMI_SYSTEM = ["method", "model", "probe", "context_words", "precision"]
"""What tells two estimates of PMI apart in one language."""
TRAINED = ["method", *RUN, "probe"]
"""Anything that was trained."""

_ROW = [*SYSTEM, *READING, "subset"]
_COUNTS = ["sentences", "skipped", "correct", "total", "uuas", "sentence_mean"]
_UUAS = [*_ROW, *_COUNTS, "long_correct", "long_total", "long_uuas"]
_TESTED = [*_UUAS, "low", "high", "adjacent", "p", "p_adjusted"]
_RECALL = ["correct", "total", "recall", "long_correct", "long_total", "long_recall"]

COLUMNS = {
    "sentences": ["position", "sent_id", "words", "pieces", "unknown_words", "pseudo_log_likelihood", "skipped"],
    "counts": ["position", "reading", "correct", "total"],
    "uuas": _UUAS,
    "systems": [*_TESTED, "cross_validated", "random", "length_matched", "best_head", "gold_trees"],
    "best_heads": [*_TESTED, "cross_validated"],
    "relations": [*_ROW, "relation", *_RECALL, "offset", "positional_correct", "positional"],
    "offsets": ["language", "protocol", "subset", "relation", "offset", "count", "share"],
    "treebanks": [
        *("language", "model", "treebank", "release", "licence", "note"),
        *("sentences", "words", "invalid", "unknown_share"),
    ],
    "skipped": [*SYSTEM, "position", "sent_id", "reason"],
    "cpmi": [*_TESTED, "random", "length_matched"],
    "perplexity": [*_ROW, "position", "sent_id", "words", "pseudo_perplexity", "uuas"],
    "perplexity_correlation": [*_ROW, "sentences", "pearson", "pearson_p", "spearman", "spearman_p"],
    "arc_lengths": [*_ROW, "length", "predicted", "gold"],
    "agreement": [
        *("language", *WAY, *PMI_SYSTEM, *(f"other_{name}" for name in PMI_SYSTEM)),
        *("sentences", "shared", "union", "jaccard"),
    ],
    "finetune": [*_UUAS, "change"],
    "layers": ["language", *RUN, *WAY, "subset", "layer", "best", "mean", "best_change", "mean_change"],
    "parser": [
        *("language", *RUN, "test_set", "note", "sentences", "skipped"),
        *("words", "heads_correct", "labels_correct", "uas", "las"),
    ],
    "parser_means": [*RUN, "languages", "uas", "las"],
    "loss": [*TRAINED, "step", "epoch", "words", "loss", "gradient_norm", "validation_loss"],
    "training": [
        *(*TRAINED, "data", "sentences", "words", "vocabulary", "steps", "epochs", "learning_rate"),
        *("perplexity", "unigram_perplexity", "own_correlation", "supervised_correlation", "accuracy"),
    ],
    "head_correlation": [*HEADS, "language", "other_language", "relation", "spearman"],
    "head_transfer": [*HEADS, "chosen_on", "layer", "head", "language", "uuas", "best"],
    "attention_against_cpmi": [
        *("language", "model", "context_words", "precision", "protocol", "subset", "sentences"),
        *("adjacent", "cpmi", "layer", "head", "attention", "cross_validated", "p"),
    ],
    "excerpts": [
        *(*SYSTEM, "protocol", "position", "sent_id", "forms", "gold_dependents", "gold_heads", "gold_relations"),
        *("decoded_heads", "shades", "lowest", "highest"),
    ],
}
_KINDS = {
    pa.string(): "language method model variant probe data_mode precision subset sent_id relation treebank release "
    "licence note reason other_method other_model other_probe other_precision other_language chosen_on test_set data",
    pa.float64(): "pseudo_log_likelihood uuas sentence_mean low high adjacent recall long_recall positional share "
    "unknown_share random length_matched pseudo_perplexity pearson pearson_p spearman spearman_p jaccard change best "
    "mean best_change mean_change uas las loss gradient_norm long_uuas p p_adjusted cross_validated best_head "
    "validation_loss learning_rate perplexity unigram_perplexity own_correlation supervised_correlation accuracy cpmi "
    "attention",
    pa.list_(pa.string()): "forms gold_relations",
    pa.list_(pa.int16()): "gold_dependents gold_heads decoded_heads",
    pa.list_(pa.float64()): "lowest highest",
    pa.binary(): "shades",
}
_TYPES = {name: kind for kind, names in _KINDS.items() for name in names.split()} | _READING_TYPES
_NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype()}


def schema(kind: str) -> pa.Schema:
    types = _TYPES | ({"skipped": pa.string()} if kind == "sentences" else {})
    return pa.schema([(name, types.get(name, pa.int64())) for name in COLUMNS[kind]])


def _column(values: pd.Series, kind: pa.DataType) -> pa.Array:
    # A list's type cannot be inferred from empty lists.
    return pa.array(values, kind if pa.types.is_list(kind) else None, from_pandas=True).cast(kind)


def _arrow(kind: str, rows: pd.DataFrame | Sequence[Mapping[str, Any]]) -> pa.Table:
    if not len(rows):
        return schema(kind).empty_table()
    frame = pd.DataFrame(rows)
    columns = [_column(frame[field.name], field.type) for field in schema(kind)]
    return pa.table(columns, schema=schema(kind))


def _frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_NULLABLE.get, use_threads=False)


def typed(kind: str, rows: pd.DataFrame | Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The rows with exactly the columns and types that they would have after being stored and read."""
    return _frame(_arrow(kind, rows))


def write_table(path: Path, kind: str, rows: pd.DataFrame | Sequence[Mapping[str, Any]], recorder: Recorder) -> None:
    parquet.write(path, kind, schema(kind), [_arrow(kind, rows)], recorder)


def read_table(path: Path, kind: str | None = None) -> pd.DataFrame:
    return _frame(parquet.Reader(path, kind).file.read(use_threads=False))
