"""From a layer's output to one row of features per input, while it is still a tensor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from manicap.errors import InputError

Reduce: TypeAlias = str | Callable[[Tensor], Any]
REDUCTIONS = ("flatten", "mean", "center", "steps")


def reductions_by_labelling(reduce: Any, names: list[str | None]) -> dict[str | None, Reduce]:
    """The `reduce` option, checked, for each labelling."""
    if isinstance(reduce, Mapping) and set(reduce) != set(names):
        raise InputError(
            f"A dict for reduce needs an entry for each labelling, {[name for name in names if name]}, "
            f"but it has {list(reduce)}."
        )
    chosen = {name: reduce[name] if isinstance(reduce, Mapping) else reduce for name in names}
    for how in chosen.values():
        if not callable(how) and how not in REDUCTIONS:
            raise InputError(f"reduce must be one of {REDUCTIONS} or a function, but it is {how!r}.")
    return chosen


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

    def __call__(self, output: Tensor) -> tuple[Tensor, list[int]]:
        """Rows (n_inputs, n_features), which may share the output's memory. With "steps", these lie side by
        side in each row, and the list names them.
        """
        dtype = torch.float64 if output.dtype == torch.float64 else torch.float32
        n_inputs, steps = len(output), []
        if self.crop and self.time_axes:
            output = output[(slice(None),) * self.time_axes[0] + (self.crop,)]
        if output.numel() == 0:
            raise InputError(f"Layer {self.layer!r} has no steps left for an input, with crop={self.crop}.")
        if callable(self.how):
            output = torch.as_tensor(self.how(output.to(dtype, copy=True)))
            if output.shape[:1] != (n_inputs,) or output.numel() == 0:
                raise InputError(
                    f"The reduce function must return a row per input, but for {n_inputs} inputs of layer "
                    f"{self.layer!r} it returned shape {tuple(output.shape)}. It gets the batch first."
                )
        elif self.how == "mean" and self.time_axes:
            output = output.mean(self.time_axes, dtype=dtype)
        elif self.how == "center":
            for axis in reversed(self.time_axes):
                output = output.select(axis, output.shape[axis] // 2)
        elif self.how == "steps":
            output = output.movedim(self.time_axes[0], 1)
            steps = self._chosen_steps(output.shape[1])
            output = output if self.steps is None else output[:, steps]
        return output.reshape(n_inputs, -1).to(dtype), steps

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
