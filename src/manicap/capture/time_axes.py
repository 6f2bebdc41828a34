"""Which axes of each layer run over time, or over an image: those that grow when the input does."""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from typing import Any

from torch import Tensor, nn

from manicap.capture import huggingface
from manicap.capture.hooks import module_path
from manicap.capture.layers import INPUT, for_layer
from manicap.capture.probe import Findings, Runner
from manicap.capture.records import Field, Record
from manicap.errors import InputError

_UNSTATED = object()
_WIDTHS = ("in_features", "out_features", "in_channels", "out_channels", "embedding_dim", "hidden_size")


def find_time_axes(
    runner: Runner, found: Findings, layers: Collection[str], stated: Any
) -> dict[str, tuple[int, ...]]:
    """Each layer's time axes, counted with the batch first. A layer that is one vector has none."""
    axes: dict[str, tuple[int, ...]] = {}
    for name in layers:
        axis = for_layer(stated, name, _UNSTATED)
        if axis is None or found.outputs[name].ndim <= 2:
            axes[name] = ()
        elif axis is not _UNSTATED:
            position = found.layouts[name].position(axis) if isinstance(axis, int) else None
            if position is None:
                raise InputError(
                    f"time_axis is {axis!r} for layer {name!r}, whose output has {found.layouts[name].ndim} "
                    f"axes with the batch along axis {found.layouts[name].axis}. Give another, as in "
                    f"time_axis={{{name!r}: axis}}."
                )
            axes[name] = (position,)
        elif known := _stated_by_model(runner, name, found.outputs[name]):
            axes[name] = known
    if unknown := [name for name in layers if name not in axes]:
        growing: dict[str, tuple[int, ...]] = {}
        for sequence in runner.feed.paddings:
            if any(not growing.get(name) for name in unknown):
                growing |= {name: a for name, a in _growing_axes(runner, found, sequence).items() if a}
        for name in unknown:
            axes[name] = growing.get(name) or _beside_features(runner.model, name, found.outputs[name])
    return axes


def _stated_by_model(runner: Runner, name: str, output: Tensor) -> tuple[int, ...] | None:
    if name == INPUT:
        argument = runner.feed.arguments.names[runner.feed.main]
        return huggingface.input_time_axes(runner.model, argument, output.shape)
    module, is_state = runner.modules[module_path(name)], name in runner.hidden_states
    return huggingface.layer_time_axes(runner.model, module, output.shape, is_hidden_state=is_state)


def _growing_axes(runner: Runner, found: Findings, sequence: Field) -> dict[str, tuple[int, ...]]:
    """Resize each axis of one sequence of the input, and believe those with which the model gets furthest."""
    feed, shape = runner.feed, found.inputs[0][sequence].shape
    shapes = [one.arguments[sequence].shape for one in feed.head]
    varying = [axis for axis in range(len(shape)) if len({each[axis : axis + 1] for each in shapes}) > 1]
    if padded := feed.paddings[sequence].axes:
        varying = [padded[sequence] % len(shape)]
    trials = []
    for axis in varying or range(len(shape)):
        for size in (2 * shape[axis], shape[axis] // 2)[: 1 + (shape[axis] > 1)]:
            inputs = [feed.resized(one, sequence, axis, size) for one in found.inputs]
            trials.append(_resized_run(runner, found, inputs))
            if trials[-1][0][0]:
                break
    furthest = max(progress for progress, _ in trials)
    growing: dict[str, set[int]] = {}
    for progress, resized in trials:
        if progress == furthest and (any(progress) or varying):
            for name, new in resized.items():
                old = found.outputs[name].shape
                growing.setdefault(name, set()).update(a for a in range(len(old)) if old[a] != new[a])
    # Where every axis follows the input, as in an attention map, none is left for the features.
    return {name: tuple(sorted(a)) for name, a in growing.items() if len(a) < found.outputs[name].ndim - 1}


def _resized_run(
    runner: Runner, found: Findings, inputs: list[Record]
) -> tuple[tuple[bool, int], dict[str, tuple[int, ...]]]:
    """(Whether the model finished, how many modules with weights ran), and the layers' shapes."""
    shapes: dict[str, tuple[int, ...]] = {}
    ran: list[None] = []

    def note(name: str, output: Tensor) -> None:
        rows = found.layouts[name].batch_first(output, len(inputs)) if name in found.layouts else None
        if rows is not None and rows.ndim == found.outputs[name].ndim:
            shapes[name] = rows.shape

    with ExitStack() as hooks:
        for module in runner.modules.values():
            if list(module.parameters(recurse=False)):
                hooks.enter_context(module.register_forward_hook(lambda *_: ran.append(None)))
        with suppress(Exception):  # a refusal is evidence too
            runner.run(inputs, note)
            return (True, 0), shapes
    return (False, len(ran)), shapes


def _beside_features(model: nn.Module, name: str, output: Tensor) -> tuple[int, ...]:
    """Where no size can change: the other axes, if exactly one is as wide as some layer of the model."""
    axes = [axis for axis in range(1, output.ndim) if output.shape[axis] > 1]
    if len(axes) <= 1:
        return ()
    widths = {getattr(module, attribute, None) for module in model.modules() for attribute in _WIDTHS}
    features = [axis for axis in axes if output.shape[axis] in widths]
    if len(features) != 1:
        raise InputError(
            f"Layer {name!r} gives each input the shape {tuple(output.shape[1:])}, and nothing shows which "
            f"axis is time. Say so, counting the batch axis, as in time_axis={{{name!r}: 1}} or time_axis=1 "
            "for all layers. None means that a layer has no time axis."
        )
    return tuple(axis for axis in axes if axis != features[0])
