"""Settings of torch that would change our numbers or stall a GPU, switched off for a while."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


def _restore(operation: Any, precision: str) -> None:
    """An operation shows its back end's setting while it has none, and must then go on following that."""
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision


@contextmanager
def exact_float32(device: torch.device) -> Iterator[None]:
    """Inside, float32 is never rounded to TF32 or bfloat16. Afterwards, the caller's settings are as they were."""
    backends: Any = torch.backends
    with ExitStack() as stack:
        stack.enter_context(torch.autocast(device.type, enabled=False))
        operations = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
        if device.type == "cuda":
            operations += [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
            # cuDNN's attention plans anew for each shape, and nearly every batch has a new one.
            stack.callback(backends.cuda.enable_cudnn_sdp, backends.cuda.cudnn_sdp_enabled())
            backends.cuda.enable_cudnn_sdp(False)
        for operation in operations:
            if operation.fp32_precision not in ("ieee", "none"):
                stack.callback(_restore, operation, operation.fp32_precision)
                operation.fp32_precision = "ieee"
        yield
