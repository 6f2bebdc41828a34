"""Where the batch lies in a layer's output."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor


@dataclass(frozen=True)
class Layout:
    """An output with `ndim` axes, whose `axis` runs over the inputs. None means that it is one input's.

    That axis may be folded together with another, usually time: with the inputs "outer", as after
    `x.reshape(batch * time, -1)`, or "inner", as after `x.reshape(time * batch, -1)`.
    """

    ndim: int
    axis: int | None
    folded: Literal["outer", "inner"] | None = None

    def batch_first(self, output: Tensor, n_inputs: int) -> Tensor | None:
        """A view with a row per input and the other axes in order, or None if the output does not fit."""
        if self.axis is None:
            return output[None]
        if n_inputs == 1 and output.ndim == self.ndim - 1:  # the model squeezed the batch axis away
            output = output.unsqueeze(self.axis)
        if output.ndim != self.ndim or output.shape[self.axis] % n_inputs:
            return None
        if self.folded == "outer":
            return output.unflatten(self.axis, (n_inputs, -1)).movedim(self.axis, 0)
        if self.folded == "inner":
            return output.unflatten(self.axis, (-1, n_inputs)).movedim(self.axis + 1, 0)
        return output.movedim(self.axis, 0) if output.shape[self.axis] == n_inputs else None

    def position(self, axis: int) -> int | None:
        """Where an axis of the output is found after `batch_first`. None for the batch axis, or no axis."""
        if not -self.ndim <= axis < self.ndim:
            return None
        axis %= self.ndim
        if self.axis is None or self.folded or axis < self.axis:
            return axis + 1
        return None if axis == self.axis else axis


def candidates(two: Tensor, three: Tensor) -> list[Layout]:
    """The layouts that explain a layer's shapes for batches of two and three inputs."""
    grown = [
        axis for axis, sizes in enumerate(zip(two.shape, three.shape, strict=False)) if len(set(sizes)) > 1
    ]
    if two.ndim != three.ndim or len(grown) != 1 or 3 * two.shape[grown[0]] != 2 * three.shape[grown[0]]:
        return []
    if two.shape[grown[0]] == 2:
        return [Layout(two.ndim, grown[0])]
    return [Layout(two.ndim, grown[0], "outer"), Layout(two.ndim, grown[0], "inner")]
