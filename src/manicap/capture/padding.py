"""Cut the padding off inputs that arrive with a mask or lengths.

A mask is not enough for many models (group norm and convolutions see the padding anyway), so each input
goes to the model at its own length.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from manicap.capture.records import Field, Record, is_mask, is_scalar
from manicap.errors import InputError

GIVEN_LENGTH = "lengths="  # the field under which lengths given beside the inputs travel


def is_length(name: Field) -> bool:
    return str(name).split("_")[-1] in ("length", "lengths", "len", "lens")


class Padding:
    """Where the padding is, as worked out from the first few records.

    `names` gives the name of each field that may matter, and `time_axis` that of the main one, if known.
    """

    def __init__(
        self,
        sample: Sequence[Record],
        names: Mapping[Field, Field],
        main: Field,
        *,
        length: Field | None,
        time_axis: int | None,
    ) -> None:
        first = sample[0]
        masks = [f for f, name in names.items() if is_mask(name) and getattr(first[f], "ndim", 0) == 1]
        lengths = [f for f, name in names.items() if is_length(name) and is_scalar(first[f])]
        self.length = next(iter(lengths), None) if length is None else length
        self.mask = next((f for f in masks if f != main and _one_run(sample, f, names[f])), None)
        self.axes: dict[Field, int] = {}
        if not isinstance(first[main], Tensor) or (self.mask is None and self.length is None):
            self.mask = self.length = None
            return
        self._kept_value = None if self.mask is None else _kept_value(sample, self.mask, names[self.mask])
        self.axes[main] = self._find_axis(sample, main) if time_axis is None else time_axis
        for field, name in names.items():
            if field in (main, self.length) or not isinstance(first[field], Tensor):
                continue
            if str(name).startswith(("decoder_", "tgt", "pixel_")):  # another sequence, or none
                continue
            for axis in range(first[field].ndim):
                if all(r[field].shape[axis] == r[main].shape[self.axes[main]] for r in sample):
                    self.axes.setdefault(field, axis)
        self._main = main

    def cut(self, record: Record) -> Record:
        """The record without its padding."""
        if not self.axes:
            return record
        kept = self._kept(record)
        size = record[self._main].shape[self.axes[self._main]]
        if len(kept) == 0 or kept[-1] >= size:
            raise InputError(
                f"By its mask or length, an input has {len(kept)} steps, but its array holds {size}. "
                "Each needs at least one step, and no more than there are."
            )
        return record | {field: record[field].index_select(axis, kept) for field, axis in self.axes.items()}

    def is_blank(self, record: Record, field: Field, axis: int) -> bool:
        """Whether the steps that would be cut along an axis all hold one value."""
        steps = record[field].movedim(axis, 0)
        cut = torch.ones(len(steps), dtype=torch.bool)
        cut[self._kept(record).clamp(max=len(steps) - 1)] = False
        return len(steps[cut].nan_to_num().unique()) <= 1

    def _kept(self, record: Record) -> Tensor:
        if self.mask is not None:
            return ((record[self.mask] != 0) == self._kept_value).nonzero()[:, 0]
        length = record[self.length]  # type: ignore[index]
        if length != int(length):
            raise InputError(f"Lengths are whole numbers of steps, but one is {float(length):g}.")
        return torch.arange(max(0, int(length)))

    def _find_axis(self, sample: Sequence[Record], main: Field) -> int:
        """The axis that the mask or the lengths describe: the one that fits, with only filler past the end."""
        shape = tuple(sample[0][main].shape)
        if self.mask is not None:
            sizes = [len(record[self.mask]) for record in sample]
            axes = [a for a in range(len(shape)) if [r[main].shape[a] for r in sample] == sizes]
        else:
            sizes = [len(self._kept(record)) for record in sample]
            axes = [
                axis
                for axis in range(len(shape))
                if all(record[main].shape[axis] >= size for record, size in zip(sample, sizes, strict=True))
            ]
        axes = [axis for axis in axes if all(self.is_blank(r, main, axis) for r in sample)] or axes
        if len(axes) > 1:
            axes = [axis for axis in axes if max(r[main].shape[axis] for r in sample) == max(sizes)] or axes
        if not axes:
            raise InputError(
                f"The mask or lengths reach {max(sizes)} steps, which fits no axis of an input of shape {shape}."
            )
        if len(axes) > 1:
            raise InputError(
                f"The mask or lengths fit several axes of an input of shape {shape}. Say which is time, "
                "counting the batch axis, as in time_axis={'input': 1}."
            )
        return axes[0]


def _one_run(sample: Sequence[Record], field: Field, name: Field) -> bool:
    """A plain "mask" may hide patches or features. Only one that switches once at most marks padding."""
    return name not in ("mask", "masks") or all((r[field] != 0).diff().sum() <= 1 for r in sample)


def _kept_value(sample: Sequence[Record], field: Field, name: Field) -> bool:
    """Whether a mask is true where there is data. Hugging Face's are, and torch's are the opposite."""
    masks = [record[field] for record in sample]
    if any((mask < 0).any() for mask in masks) or name not in ("mask", "masks", "attention_mask"):
        return False
    if name == "attention_mask":
        return True
    unpadded: set[Any] = {bool(mask[0]) for mask in masks if not (mask != 0).diff().any()}
    if len(unpadded) != 1:
        raise InputError(
            f"{name!r} looks like a padding mask, but it may mark either the data or the padding. Pass the "
            "inputs unpadded in a list, or name it attention_mask (1 for data) or padding_mask (1 for padding)."
        )
    return unpadded.pop()
