"""From a layer's output to one row of features per point, while it is still a tensor."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from manicap.errors import InputError

Reduce: TypeAlias = str | Callable[..., Any]
REDUCTIONS = ("flatten", "mean", "center", "first", "last", "steps")  # these give a point per input
_ONE_STEP = ("center", "first", "last")


def reductions_by_labelling(reduce: Any, names: list[str | None]) -> dict[str | None, Reduce]:
    """The `reduce` option, checked, for each labelling."""
    if isinstance(reduce, Mapping) and set(reduce) != set(names):
        raise InputError(
            f"A dict for reduce needs an entry for each labelling, {[name for name in names if name]}, "
            f"but it has {list(reduce)}."
        )
    chosen = {name: reduce[name] if isinstance(reduce, Mapping) else reduce for name in names}
    for how in chosen.values():
        if not callable(how) and how not in (known := (*REDUCTIONS, "tokens")):
            raise InputError(f"reduce must be one of {known} or a function, but it is {how!r}.")
    return chosen


def needs_time(how: Reduce) -> bool:
    return isinstance(how, str) and how != "flatten"


@dataclass(frozen=True)
class Reduction:
    """How one layer is reduced. `time_axes` count with the batch first."""

    layer: str
    how: Reduce
    time_axes: tuple[int, ...]
    crop: slice | None
    steps: Any

    def __post_init__(self) -> None:
        if not isinstance(self.crop, slice | None):
            raise InputError(f"crop must be a slice, such as slice(100), but it is {self.crop!r}.")
        if len(self.time_axes) > 1 and (self.how == "steps" or self.crop):
            raise InputError(
                f"Layer {self.layer!r} has {len(self.time_axes)} axes that could be time, as an image does. "
                "Say which is, counting the batch axis, as in time_axis=-1 or "
                f"time_axis={{{self.layer!r}: -1}}."
            )

    def __call__(self, output: Tensor, rows: Sequence[int]) -> tuple[Tensor, list[int]]:
        """The features (n_inputs, n_features) of the inputs in `rows`, which may share the output's memory.

        With "steps", the steps lie side by side in each row, and the list names them.
        """
        stored, steps = output.dtype, []
        if self.crop and self.time_axes:
            output = output[(slice(None),) * self.time_axes[0] + (self.crop,)]
        if output.numel() == 0:
            raise InputError(f"Layer {self.layer!r} has no steps left for an input, with crop={self.crop}.")
        if callable(self.how):
            output = _rounded(self._by_function(self.how, output, rows), stored)
        elif self.how == "mean" and self.time_axes:
            output = _rounded(output.mean(self.time_axes, dtype=_working(stored)), stored)
        elif self.how in _ONE_STEP:
            for axis in reversed(self.time_axes):
                output = output.select(axis, {"first": 0, "last": -1}.get(self.how, output.shape[axis] // 2))
        elif self.how == "steps":
            output = output.movedim(self.time_axes[0], 1)
            steps = self._chosen_steps(output.shape[1])
            output = output if self.steps is None else output[:, steps]
        return output.reshape(len(rows), -1).to(_working(stored)), steps

    def of_tokens(self, output: Tensor, places: Sequence[tuple[int, list[int]]]) -> Tensor:
        """A row for each place, which is an input of the batch and the positions in it to average."""
        output = output.movedim(self.time_axes[0], 1)
        most = max(len(positions) for _, positions in places)
        inputs = [[index] for index, _ in places]
        steps = [positions + positions[:1] * (most - len(positions)) for _, positions in places]
        values = output[inputs, steps].reshape(len(places), most, -1).to(_working(output.dtype))
        if most == 1:
            return values[:, 0]
        weights = [
            [(step < len(positions)) / len(positions) for step in range(most)] for _, positions in places
        ]
        return _rounded((values * values.new_tensor(weights)[..., None]).sum(1), output.dtype)

    @cached_property
    def _asked_for(self) -> list[str]:
        """Which of the keywords `rows` and `layer` a function takes."""
        with suppress(ValueError):  # torch's own functions have no signature
            return [name for name in ("rows", "layer") if name in inspect.signature(self.how).parameters]  # type: ignore[arg-type]
        return []

    def _by_function(self, function: Callable[..., Any], output: Tensor, rows: Sequence[int]) -> Tensor:
        """A layer that is one vector stays whole if the function takes its features for steps."""
        known = {"rows": torch.tensor(rows), "layer": self.layer}
        whole = output.to(_working(output.dtype))
        try:
            result = torch.as_tensor(function(whole.clone(), **{n: known[n] for n in self._asked_for}))
        except IndexError:
            if output.ndim == 2:
                return whole
            raise
        if result.shape[:1] != (len(rows),) or result.numel() == 0:
            raise InputError(
                f"The reduce function must return a row per input, but for {len(rows)} inputs of layer "
                f"{self.layer!r} it returned shape {tuple(result.shape)}. It gets the batch first."
            )
        return whole if output.ndim == 2 and result.numel() == len(rows) else result.to(whole.dtype)

    def _chosen_steps(self, n_steps: int) -> list[int]:
        wanted = self.steps(n_steps) if callable(self.steps) else self.steps
        if isinstance(wanted, slice | None):
            wanted = range(n_steps)[wanted or slice(None)]
        steps = np.atleast_1d(wanted)
        if not len(steps) or steps.dtype.kind not in "iu" or steps.min() < -n_steps or steps.max() >= n_steps:
            raise InputError(
                f"steps must pick whole numbers among the {n_steps} steps that layer {self.layer!r} has for "
                f"an input, but it gives {wanted!r}."
            )
        return list(dict.fromkeys(steps.tolist()))


def _working(stored: torch.dtype) -> torch.dtype:
    """Half precision is reduced in single, where sums cannot overflow."""
    return torch.float64 if stored == torch.float64 else torch.float32


def _rounded(values: Tensor, stored: torch.dtype) -> Tensor:
    """Single-precision values, with no more digits than the half-precision layer that they come from.

    An average of rounded values is as noisy as they are, and the measures can discount that noise only if
    the digits show it. This is Veltkamp's splitting, which unlike a cast to float16 keeps the range.
    """
    if stored not in (torch.float16, torch.bfloat16):
        return values
    spread = values * (torch.finfo(stored).eps / torch.finfo(values.dtype).eps + 1)
    return spread - (spread - values)
