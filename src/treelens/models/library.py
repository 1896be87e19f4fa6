"""Loads through transformers, with its silent defaults made explicit. Importing it takes seconds, so this is lazy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from treelens.errors import TreelensError, first_line
from treelens.models.checkpoint import Checkpoint


@contextmanager
def _loading(checkpoint: Checkpoint) -> Iterator[tuple[Any, dict[str, bool]]]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers, {"local_files_only": True, "trust_remote_code": checkpoint.trust_remote_code}
    except Exception as error:  # a damaged file surfaces as any of a dozen types
        if "trust_remote_code" in str(error):
            raise TreelensError(
                f"model '{checkpoint.name}' would run code of its own; if you trust it, "
                "set `trust_remote_code: true` or pass --trust-remote-code"
            ) from None
        raise TreelensError(f"model '{checkpoint.name}' does not load: {first_line(error)}") from None


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    with _loading(checkpoint) as (transformers, options):
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder, **options)
    # Without its files, transformers builds a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise TreelensError(f"model '{checkpoint.name}' lacks its tokenizer's files")
    return tokenizer


def load_model(checkpoint: Checkpoint, auto_class: str, **settings: Any) -> Any:
    """In float32 and evaluation mode. Weights that the checkpoint lacks are an error, never random."""
    import torch

    with _loading(checkpoint) as (transformers, options):
        model, report = getattr(transformers, auto_class).from_pretrained(
            checkpoint.folder, dtype=torch.float32, output_loading_info=True, **options, **settings
        )
    if missing := sorted(key for key in report["missing_keys"] if "pooler." not in key):
        part = "some weights" if auto_class == "AutoModel" else "its language-model head"
        raise TreelensError(f"model '{checkpoint.name}' lacks {part} ({missing[0]} is missing)")
    return model.eval()


def new_model(checkpoint: Checkpoint) -> Any:
    """The architecture without a head, freshly initialised."""
    import torch

    with _loading(checkpoint) as (transformers, options):
        config = transformers.AutoConfig.from_pretrained(checkpoint.folder, **options)
        return transformers.AutoModel.from_config(
            config, dtype=torch.float32, trust_remote_code=checkpoint.trust_remote_code
        )
