"""Run a model without changing it, and see what its modules put out."""

import dataclasses
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from manicap.capture.placement import seeded
from manicap.errors import InputError

ITS_INPUT = ":input"  # after a module's path, this names what goes into the module


def module_path(layer: str) -> str:
    """The module of a layer such as "blocks.0", "blocks.0#2" or "blocks.0:input"."""
    return layer.partition("#")[0].removesuffix(ITS_INPUT)


def devices_of(model: nn.Module) -> set[torch.device]:
    return {tensor.device for tensor in (*model.parameters(), *model.buffers())}


def plain_module(model: Any) -> nn.Module:
    """The module inside any wrapper for compiling or parallelism, which would hide or rename its layers."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return plain_module(model.module)
    if not isinstance(model, nn.Module):
        raise InputError(
            f"The model must be a torch.nn.Module, but it is a {type(model).__name__}. "
            "For activations that you already have, use Manifolds(points, labels)."
        )
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("A TorchScript model hides its layers. Pass the module that it was made from.")
    is_compiled = type(model).__name__ == "OptimizedModule"  # torch.compile's wrapper around its one child
    return plain_module(next(model.children())) if is_compiled else model


@contextmanager
def evaluating(model: nn.Module, *, seed: int = 0) -> Iterator[None]:
    """Eval mode, no gradients and seeded random numbers. Afterwards all is as it was, even after an error."""
    modules = list(model.modules())
    flags = [module.training for module in modules]
    restorers = [_restorer(module) for module in modules if not _is_lazy(module)]
    # An embedding with max_norm rescales its own weights whenever it is called.
    changing: list[Any] = [*model.buffers(), *(m.weight for m in modules if getattr(m, "max_norm", None))]
    values = [(tensor, tensor.detach().clone()) for tensor in changing if not nn.parameter.is_lazy(tensor)]
    fast_path = torch.backends.mha.get_fastpath_enabled()
    # Compiled code skips hooks that were added after it first ran. If the compiler has not been imported,
    # which takes seconds, nothing is compiled.
    eager = torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()
    with eager, torch.no_grad(), seeded(seed, devices_of(model)):
        try:
            torch.backends.mha.set_fastpath_enabled(False)  # it skips submodules and returns nested tensors
            model.eval()
            yield
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
            model.train(flags[0])  # undoes what an overridden eval() did, such as merging adapters
            for module, flag in zip(modules, flags, strict=True):
                if module.training != flag:
                    module.train(flag)
            for restore in restorers:
                restore()
            for tensor, value in values:
                if not torch.equal(tensor.to_dense(), value.to_dense()):
                    tensor.data = value


def _is_lazy(module: nn.Module) -> bool:
    """Whether the module has yet to make its weights, which its first call does for good."""
    return any(map(nn.parameter.is_lazy, (*module.parameters(recurse=False), *module.buffers(recurse=False))))


def _restorer(module: nn.Module) -> Callable[[], None]:
    """A function that gives the module back the attributes, buffers among them, that it has now.

    They must go back together: a table that is cached in a buffer often has its length in an attribute.
    """
    held = [vars(module), *(v for v in vars(module).values() if type(v) in (dict, OrderedDict, list, set))]
    copies = [container.copy() for container in held]

    def restore() -> None:
        for container, contents in zip(held, copies, strict=True):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)

    return restore


@contextmanager
def watching(modules: Mapping[str, nn.Module], receive: Callable[[str, Tensor], None]) -> Iterator[None]:
    """Call `receive(name, tensor)` as each module returns, or as it starts if its name ends in ":input".

    Enter this anew for each forward pass, since later calls of a module are named "name#2" and so on. The
    model goes on to use the tensor, perhaps in place, so `receive` must copy what it keeps.
    """
    calls: Counter[str] = Counter()

    def hook(name: str, _module: nn.Module, *passed: Any) -> None:
        calls[name] += 1
        # Before a module runs, a hook gets its arguments and keywords; after, its arguments and output.
        if (tensor := main_tensor(passed if name.endswith(ITS_INPUT) else passed[1])) is not None:
            receive(name if calls[name] == 1 else f"{name}#{calls[name]}", tensor)

    with ExitStack() as stack:
        for name, module in modules.items():
            if name.endswith(ITS_INPUT):
                stack.enter_context(module.register_forward_pre_hook(partial(hook, name), with_kwargs=True))
            else:
                stack.enter_context(module.register_forward_hook(partial(hook, name)))
        yield


def attributes(model: nn.Module) -> list[object]:
    """Whatever the modules hold at the moment, to see by identity whether a forward pass changes it."""
    held: list[object] = []
    for module in model.modules():
        for value in vars(module).values():
            if isinstance(value, dict):
                held += value.values()
            else:
                held += value if isinstance(value, list) else [value]
    return held


def main_tensor(output: Any) -> Tensor | None:
    """The activations in an output: its first floating-point array, or failing that its first array."""
    other = None
    for tensor in tensors_in(output):
        if tensor.is_floating_point():
            return tensor
        other = tensor if other is None else other
    return other


def tensors_in(output: Any) -> Iterator[Tensor]:
    """Every array in an output, however it is wrapped."""
    if isinstance(output, PackedSequence):
        yield pad_packed_sequence(output, batch_first=True)[0]
    elif isinstance(output, Tensor):
        if output.ndim:  # a scalar, such as a loss, is no activation
            dense = output.dequantize() if output.is_quantized else output.to_dense()
            yield torch.view_as_real(dense.resolve_conj()) if dense.is_complex() else dense
    else:
        for part in _parts(output):
            yield from tensors_in(part)


def _parts(output: Any) -> list[Any]:
    if isinstance(output, Mapping):
        return list(output.values())
    if isinstance(output, tuple | list):
        return list(output)
    if dataclasses.is_dataclass(output):
        return [getattr(output, field.name) for field in dataclasses.fields(output)]
    return [part for part in getattr(output, "__dict__", {}).values() if isinstance(part, Tensor)]
