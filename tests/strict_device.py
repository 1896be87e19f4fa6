"""A second device for tests. Its data is on the CPU, but it refuses what CUDA refuses: mixed devices and `.numpy()`."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("hpu", 0)  # only a name, which this build of torch knows and has no code for
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as"}


def _storage(tensor):
    """The mark is on the storage, so that views, parameters and `.data` share it."""
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def _is_placed(tensor):
    is_packed_for_the_cpu = tensor.is_mkldnn  # and has no storage to ask
    return not is_packed_for_the_cpu and getattr(_storage(tensor), "is_placed", False)


def _place(tensor):
    _storage(tensor).is_placed = True
    return tensor


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def _moved(tensor, device):
    is_wanted = torch.device(device).type == DEVICE.type
    if _is_placed(tensor) == is_wanted:
        return tensor
    return _place(tensor.clone()) if is_wanted else tensor.clone()


def _to(tensor, *arguments, **options):
    options.pop("copy", None)
    device, dtype, _, _ = torch._C._nn._parse_to(*arguments, **options)
    if device is not None and device.type == "meta":
        return tensor.to(*arguments, **options)
    if arguments and isinstance(arguments[0], Tensor):
        device = DEVICE if _is_placed(arguments[0]) else device
    return _moved(tensor.to(dtype or tensor.dtype), device or (DEVICE if _is_placed(tensor) else "cpu"))


class StrictDevice(TorchFunctionMode):
    """`operations` counts what has run on the device."""

    operations = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__":
            field = getattr(function.__self__, "__name__", None)
            if field in ("device", "is_cpu") and _is_placed(arguments[0]):
                return DEVICE if field == "device" else False
            return function(*arguments)
        if name in ("to", "cpu"):
            return _to(*arguments, **options) if name == "to" else _moved(arguments[0], "cpu")
        if options.get("device") is not None and name != "_parse_to":
            device = torch.device(options["device"])
            if device.type != "meta":
                return _moved(function(*arguments, **(options | {"device": "cpu"})), device)

        inputs = _tensors((arguments, options))
        if not any(map(_is_placed, inputs)):
            return function(*arguments, **options)
        if name in ("numpy", "__array__"):
            raise TypeError("a tensor on the device must be copied to the CPU before NumPy can read it")
        is_indexed = name in ("__getitem__", "__setitem__") and _is_placed(arguments[0])
        if (
            name not in _MAY_MIX
            and not is_indexed
            and any(tensor.dim() and not _is_placed(tensor) for tensor in inputs)
        ):
            raise RuntimeError(f"{name} got tensors on two devices")
        self.operations += 1
        result = function(*arguments, **options)
        if name not in _MAY_MIX:
            for tensor in _tensors(result):
                _place(tensor)
        return result
