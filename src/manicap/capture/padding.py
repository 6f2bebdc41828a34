"""Cut the padding off inputs that arrive with a mask or lengths.

A mask is not enough for many models (group norm and convolutions see the padding anyway), so each input
goes to the model at its own length.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from manicap.capture.records import Field, Record, is_scalar
from manicap.errors import InputError

GIVEN_LENGTH = "lengths="  # the field under which lengths given beside the inputs travel
_OTHER_SEQUENCES = ("decoder_", "tgt", "target", "label", "memory_", "pixel_")
# Masks under these names may mark the data, the padding, or something else altogether.
_VAGUE_MASKS = ("mask", "masks", "attn_mask", "src_mask", "input_mask", "x_mask", "seq_mask")


def is_length(name: Field) -> bool:
    return str(name).split("_")[-1] in ("length", "lengths", "len", "lens")


@dataclass(frozen=True)
class Padding:
    """The field that tells where an input ends, if any does, and the time axis of each padded field."""

    main: Field
    length: Field | None = None
    mask: Field | None = None
    marks_data: bool = True
    axes: Mapping[Field, int] = field(default_factory=dict)

    def cut(self, record: Record) -> Record:
        """The record without its padding."""
        if not self.axes:
            return record
        kept, size = self.kept(record), record[self.main].shape[self.axes[self.main]]
        if len(kept) == 0 or kept[-1] >= size:
            raise InputError(
                f"By its mask or length, an input has {len(kept)} steps, but its array holds {size}. "
                "Each needs at least one step, and no more than there are."
            )
        return record | {name: record[name].index_select(axis, kept) for name, axis in self.axes.items()}

    def kept(self, record: Record) -> Tensor:
        """The steps that hold data."""
        if self.mask is not None:
            return ((record[self.mask].flatten() != 0) == self.marks_data).nonzero()[:, 0]
        length = record[self.length]  # type: ignore[index]
        if isinstance(length, str) or not float(length).is_integer():
            raise InputError(f"Lengths are whole numbers of steps, but one is {length!r}.")
        return torch.arange(max(0, int(length)))

    def is_blank(self, sample: Sequence[Record]) -> bool:
        """Whether all that would be cut from each input is one filler value."""
        for record in sample:
            steps = record[self.main].movedim(self.axes[self.main], 0)
            cut = steps[~torch.isin(torch.arange(len(steps)), self.kept(record))].nan_to_num().flatten()
            if (cut != cut[:1]).any():
                return False
        return True


def find_padding(
    sample: Sequence[Record],
    names: Mapping[Field, Field],
    main: Field,
    passed: Collection[Field],
    *,
    length: Field | None,
    time_axis: int | None,
) -> Padding:
    """Work out the padding from the first few records. `passed` are the fields that the model gets."""
    if not isinstance(sample[0][main], Tensor):
        return Padding(main)
    _refuse_padded_grids(sample, names)
    names = {key: name for key, name in names.items() if not str(name).startswith(_OTHER_SEQUENCES)}
    if length is not None:
        return _with_axes(Padding(main, length=length), sample, names, time_axis)
    for key in sorted(names, key=lambda key: names[key] in _VAGUE_MASKS):
        if key != main and (marks_data := _marks_data(sample, key, names[key])) is not None:
            return _with_axes(Padding(main, mask=key, marks_data=marks_data), sample, names, time_axis)
    lengths = [key for key, name in names.items() if is_length(name) and is_scalar(sample[0][key])]
    for key in lengths:
        if key in passed or key == "lengths":
            return _with_axes(Padding(main, length=key), sample, names, time_axis)
    for key in lengths:  # these may count anything, such as a clip's words, so the padding must bear them out
        with suppress(InputError):
            padding = _with_axes(Padding(main, length=key), sample, names, time_axis)
            if padding.is_blank(sample):
                return padding
    return Padding(main)


def _with_axes(
    padding: Padding, sample: Sequence[Record], names: Collection[Field], time_axis: int | None
) -> Padding:
    main = padding.main
    axes = {main: _padded_axis(padding, sample) if time_axis is None else time_axis}
    sizes = [record[main].shape[axes[main]] for record in sample]
    for key in names:
        if key != padding.length and isinstance(sample[0][key], Tensor):
            for axis in range(sample[0][key].ndim):
                if [record[key].shape[axis] for record in sample] == sizes:
                    axes.setdefault(key, axis)
    return replace(padding, axes=axes)


def _padded_axis(padding: Padding, sample: Sequence[Record]) -> int:
    """The axis that a mask or lengths describe: the one that fits, with only filler past the end."""
    shapes = torch.tensor([record[padding.main].shape for record in sample])
    if padding.mask is not None:
        sizes = torch.tensor([[record[padding.mask].numel()] for record in sample])
        fits = (shapes == sizes).all(0)
    else:
        sizes = torch.tensor([[len(padding.kept(record))] for record in sample])
        fits = (shapes >= sizes).all(0)
    axes = [axis for axis, fit in enumerate(fits) if fit]
    axes = [axis for axis in axes if replace(padding, axes={padding.main: axis}).is_blank(sample)] or axes
    axes = [axis for axis in axes if shapes[:, axis].max() == sizes.max()] or axes
    shape = tuple(shapes[0].tolist())
    if not axes:
        raise InputError(
            f"The mask or lengths reach {sizes.max()} steps, which fits no axis of an input of shape {shape}."
        )
    if len(axes) > 1:
        raise InputError(
            f"The mask or lengths fit several axes of an input of shape {shape}. Say which is time, "
            "counting the batch axis, as in time_axis={'input': 1}."
        )
    return axes[0]


def _marks_data(sample: Sequence[Record], key: Field, name: Field) -> bool | None:
    """True for a mask of the data, as in Hugging Face; False for one of the padding, as in torch; or None."""
    first = sample[0][key]
    if not isinstance(first, Tensor) or not first.ndim or first.numel() != first.shape[-1]:
        return None
    if str(name).endswith(("padding_mask", "pad_mask")):
        return False
    if name != "attention_mask" and name not in _VAGUE_MASKS:
        return None
    if any((record[key] < 0).any() for record in sample):  # it is added to the attention scores
        return False
    if name == "attention_mask":
        return True
    masks = [record[key].flatten() != 0 for record in sample]
    if any(mask.diff().sum() > 1 for mask in masks):  # padding is all at one end
        return None
    unpadded = {bool(mask[0]) for mask in masks if not mask.diff().any()}
    if len(unpadded) != 1:
        raise InputError(
            f"{name!r} looks like a padding mask, but it may mark either the data or the padding. Pass the "
            "lengths as lengths=, or the inputs unpadded in a list."
        )
    return unpadded.pop()


def _refuse_padded_grids(sample: Sequence[Record], names: Mapping[Field, Field]) -> None:
    """A mask with two axes that hides a whole row or column marks padding which cannot be cut in one way."""
    for key in (key for key, name in names.items() if name in ("attention_mask", "pixel_mask")):
        for mask in (record[key].squeeze() for record in sample if isinstance(record[key], Tensor)):
            shown = mask == 0 if (mask < 0).any() else mask != 0
            if mask.ndim > 1 and not (shown.any(-1).all() and shown.any(-2).all()):
                raise InputError(
                    f"{names[key]} has shape {tuple(mask.shape)} for one input and marks padding, which "
                    "would leak into the features. Pass the inputs unpadded, in a list."
                )
