"""In place of a GPU: tensors that claim the meta device, hold real values, and keep a GPU's rules.

torch's own fake tensors have no values, and extraction decides by values.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

FAKE = torch.device("meta")
aten = torch.ops.aten
_TAKE_HOST_TENSORS = (aten.index.Tensor, aten.index_put_.default, aten.copy_.default)


class OnCard(torch.Tensor):
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, values.shape, **layout, dtype=values.dtype, device=FAKE)
        tensor.held = values
        return tensor

    def tolist(self):
        return self.held.tolist()

    def __repr__(self):
        return f"OnCard({self.held})"

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise RuntimeError("This tensor is used outside fake_card().")


class _Rules(TorchDispatchMode):
    def __init__(self, doubles):
        super().__init__()
        self.doubles = doubles

    def __torch_dispatch__(self, operation, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        on_card = any(isinstance(tensor, OnCard) for tensor in tensors)
        mixed = on_card and any(tensor.ndim and not isinstance(tensor, OnCard) for tensor in tensors)
        if mixed and not (operation in _TAKE_HOST_TENSORS and isinstance(args[0], OnCard)):
            raise RuntimeError(f"Expected all tensors to be on the same device in {operation}")
        if kwargs.get("device") is not None:
            on_card, kwargs = kwargs["device"] == FAKE, kwargs | {"device": torch.device("cpu")}
        held, held_kwargs = tree_map_only(OnCard, lambda tensor: tensor.held, (args, kwargs))
        result = operation(*held, **held_kwargs)
        if not on_card:
            return result
        if not self.doubles and getattr(result, "dtype", None) == torch.float64:
            raise TypeError("This device has no float64")
        return args[0] if operation._schema.is_mutable else tree_map_only(torch.Tensor, OnCard, result)


class _Constructors(TorchFunctionMode):
    """torch drops the values of a list that it puts on the meta device."""

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == FAKE:
            return function(*args, **kwargs | {"device": "cpu"}).to(FAKE)
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnCard):
            return torch.tensor(args[1], dtype=args[0].dtype).to(FAKE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[1], tuple):
            args = (args[0], tuple(torch.tensor(i) if isinstance(i, list) else i for i in args[1]), *args[2:])
        elif function is torch.Tensor.__getitem__ and isinstance(args[1], list):
            args = (args[0], torch.tensor(args[1]))
        return function(*args, **kwargs)


@contextmanager
def fake_card(*, doubles):
    """Within the block, `.to(FAKE)` moves to a device like CUDA's or, without `doubles`, like Apple's."""
    with _Constructors(), _Rules(doubles):
        yield FAKE
