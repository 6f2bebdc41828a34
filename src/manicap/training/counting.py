"""Count what one forward and backward pass does, layer by layer.

A layer is charged with all that happens between the previous layer's output and its own. So products that
stand outside any module, as attention's often do, are not lost.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from manicap.capture.hooks import evaluating, tensors_in, watching
from manicap.capture.layers import CONTAINERS

_COLUMNS = ["parameters", "forward_operations", "backward_operations", "output_bytes", "saved_bytes"]
_REST = "(rest)"


@contextmanager
def differentiable(model: nn.Module) -> Iterator[None]:
    """Eval mode with gradients. The model is left as it was."""
    gradients = {weights: weights.grad for weights in model.parameters()}
    try:
        model.zero_grad()
        with evaluating(model), torch.enable_grad():
            yield
    finally:
        for weights, gradient in gradients.items():
            weights.grad = gradient


def objective(output: Any) -> Tensor:
    """A number that depends on all of a model's output, to stand in for a loss."""
    return torch.stack([tensor.float().sum() for tensor in tensors_in(output)]).sum()


def count_by_layer(model: nn.Module, inputs: list[Tensor]) -> pd.DataFrame:
    """A row a layer, in order of execution. `saved_bytes` is what it keeps for the backward pass."""
    counter = FlopCounterMode(display=False, custom_mapping={torch.ops.aten.convolution_backward: _backward})
    tally = _Tally(model, counter)
    with ExitStack() as stack:
        # The fused kernels for recurrence and attention hide their products from the counter.
        stack.enter_context(torch.backends.mkldnn.flags(enabled=False, allow_tf32=None))
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        for module in model.modules():
            stack.enter_context(module.register_forward_hook(tally.take_parameters))
        stack.enter_context(watching(_layers(model), tally.end_forward))
        stack.enter_context(torch.autograd.graph.saved_tensors_hooks(tally.save, lambda tensor: tensor))
        stack.enter_context(counter)
        value = objective(model(*inputs))
        tally.end_forward(_REST, None)
        if value.requires_grad:
            value.backward()
        tally.begin_backward(_REST)
    table = pd.DataFrame.from_dict(tally.rows, orient="index").reindex(tally.rows, columns=_COLUMNS)
    table = table.fillna(0).astype(int)
    return table[table.any(axis=1)].reset_index(names="layer")


def _layers(model: nn.Module, prefix: str = "") -> dict[str, nn.Module]:
    """The model's own modules, and those in its containers."""
    found: dict[str, nn.Module] = {}
    for name, child in model.named_children():
        found |= (
            _layers(child, f"{prefix}{name}.") if isinstance(child, CONTAINERS) else {prefix + name: child}
        )
    return found


class _Tally:
    def __init__(self, model: nn.Module, counter: FlopCounterMode) -> None:
        self.rows: dict[str, Counter[str]] = defaultdict(Counter)
        self._counter, self._counted = counter, 0
        self._pending: Counter[str] = Counter()
        self._unseen = set(model.parameters())
        self._storages = {weights.untyped_storage().data_ptr() for weights in self._unseen}
        self._watched: set[Tensor] = set()
        self._going_back = _REST

    def take_parameters(self, module: nn.Module, *_: object) -> None:
        own = self._unseen.intersection(module.parameters())
        self._unseen -= own
        self._pending["parameters"] += sum(weights.numel() for weights in own)

    def save(self, tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._storages:
            self._storages.add(storage.data_ptr())
            self._pending["saved_bytes"] += storage.nbytes()
        return tensor.detach()

    def end_forward(self, call: str, output: Tensor | None) -> None:
        name = call.partition("#")[0]
        self.rows[name].update(self._pending, forward_operations=self._new_operations())
        self._pending.clear()
        if output is None:
            self.rows[name]["parameters"] += sum(weights.numel() for weights in self._unseen)
            return
        self.rows[name]["output_bytes"] += output.nbytes
        # A view may be only for show, as a pretrained encoder's hidden states are, and get no gradient.
        source = output if output._base is None else output._base
        if source.requires_grad and source not in self._watched:  # else an earlier layer made it
            self._watched.add(source)
            source.register_hook(partial(self.begin_backward, name))

    def begin_backward(self, name: str, *_: object) -> None:
        self.rows[self._going_back]["backward_operations"] += self._new_operations()
        self._going_back = name

    def _new_operations(self) -> int:
        before, self._counted = self._counted, self._counter.get_total_flops()
        return self._counted - before


def _backward(grad: Any, _input: Any, weight: Any, *options: Any, out_shape: Any) -> int:
    """A convolution's gradients, from shapes. Each costs what the convolution did, whatever its groups."""
    transposed, wanted = options[4], options[-1]
    positions = _input if transposed else grad
    return 2 * positions[0] * math.prod(positions[2:]) * math.prod(weight) * sum(wanted[:2])
