"""Cut the padding off inputs that arrive with a mask, lengths or a pad token.

A mask is not enough for many models (group norm and convolutions see the padding anyway), so each input
goes to the model at its own length.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from manicap.capture.records import Field, Record, is_scalar
from manicap.errors import InputError
from manicap.tensors import to_host

GIVEN_LENGTH = "lengths="  # the field under which lengths given beside the inputs travel
# Masks under these names may mark the data, the padding, or something else altogether.
_VAGUE_MASKS = ("mask", "masks", "attn_mask", "src_mask", "input_mask", "x_mask", "seq_mask")


def is_length(name: Field) -> bool:
    return str(name).split("_")[-1] in ("length", "lengths", "len", "lens")


@dataclass(frozen=True)
class Padding:
    """How the padding of one sequence is known. An encoder and its decoder have one each.

    Attributes
    ----------
    main : field
        The sequence itself.
    axes : dict
        The time axis of each field that is padded with it. Empty if nothing marks any padding.
    length, mask : field, optional
        The fields that say which steps hold data. `marks_data` is False for a mask of the padding.
    left : bool, optional
        Whether lengths count from the end. None leaves that to each input's own values.
    fillers : collection of int
        The values that padding is likely to have.
    token : (field, collection of int), optional
        Without a mask or a length: a field of tokens, and those among them that pad.
    decoder : bool
        A decoder is padded only at its end, since its first token may be the pad token, as in T5.
    """

    main: Field
    axes: Mapping[Field, int] = field(default_factory=dict)
    length: Field | None = None
    mask: Field | None = None
    marks_data: bool = True
    left: bool | None = None
    fillers: Collection[int] = (0,)
    token: tuple[Field, Collection[int]] | None = None
    decoder: bool = False

    def size(self, record: Record) -> int:
        """The number of steps, with the padding."""
        return record[self.main].shape[self.axes[self.main]]

    def kept(self, record: Record) -> np.ndarray:
        """The steps that hold data."""
        size = self.size(record)
        length = None if self.length is None else _whole_number(record[self.length])
        if self.token is not None:
            data = np.flatnonzero(~np.isin(to_host(record[self.token[0]]), list(self.token[1])))
            steps = np.arange(0 if self.decoder else data.min(initial=size), data.max(initial=0) + 1)
        elif self.mask is not None:
            steps = np.flatnonzero((to_host(record[self.mask]) != 0) == self.marks_data)
        else:
            left = self.is_left([record]) if self.left is None else self.left
            steps = np.arange(size - length if left and length else 0, size)
        wanted = len(steps) if length is None else length
        if not 0 < wanted <= len(steps) or steps[-1] >= size:
            raise InputError(
                f"By its mask or length, an input has {wanted} steps, but it holds "
                f"{size if length is None else len(steps)}. Each needs at least one step, and no more than "
                "there are."
            )
        return steps[:wanted]

    def cut(self, record: Record, kept: np.ndarray) -> Record:
        """The record with only the steps that are `kept`."""

        def select(tensor: Tensor, axis: int) -> Tensor:
            if kept[-1] - kept[0] + 1 == len(kept):
                return tensor.narrow(axis, int(kept[0]), len(kept))
            return tensor.index_select(axis, torch.as_tensor(kept, device=tensor.device))

        return record | {name: select(record[name], axis) for name, axis in self.axes.items()}

    def is_left(self, records: Sequence[Record]) -> bool | None:
        """Whether the steps beyond each length look more like padding at the start than at the end.

        None means that these inputs have no such steps.
        """
        starts, ends = [], []
        for record in records:
            steps = record[self.main].movedim(self.axes[self.main], 0)
            if (n_padded := len(steps) - _whole_number(record[self.length])) > 0:  # type: ignore[index]
                starts.append(to_host(steps[:n_padded].nan_to_num()).reshape(min(n_padded, len(steps)), -1))
                ends.append(to_host(steps[-n_padded:].nan_to_num()).reshape(starts[-1].shape))

        def likeness(parts: list[np.ndarray]) -> tuple[bool, ...]:
            """Whether each part repeats one step, all the same step, and that a usual filler."""
            repeats = all((part == part[0]).all() for part in parts)
            shared = repeats and all(np.array_equal(part[0], parts[0][0]) for part in parts)
            return repeats, shared, shared and bool(np.isin(parts[0][0], list(self.fillers)).all())

        return likeness(starts) > likeness(ends) if starts else None

    def is_blank(self, sample: Sequence[Record]) -> bool:
        """Whether all that would be cut from each input is one filler value."""
        for record in sample:
            steps = to_host(record[self.main].nan_to_num())
            cut = np.delete(steps, self.kept(record), self.axes[self.main]).ravel()
            if (cut != cut[:1]).any():
                return False
        return True


def find_padding(
    padding: Padding,
    sample: Sequence[Record],
    names: Mapping[Field, Field],
    passed: Collection[Field],
    time_axis: int | None,
) -> Padding:
    """Work out from the first few records what marks the padding of one sequence.

    `padding` holds what is known already, `names` has the fields of this sequence with the names that the
    model gives them, and `passed` are the fields that the model gets.
    """
    if not isinstance(sample[0][padding.main], Tensor):
        return Padding(padding.main)
    _refuse_padded_grids(sample, names)
    marked = replace(padding, token=None)
    for key in sorted(names, key=lambda key: names[key] in _VAGUE_MASKS):
        if key == padding.main or (padding.length is not None and names[key] in _VAGUE_MASKS):
            continue
        if (marks_data := _marks_data(sample, key, names[key])) is not None:
            return _with_axes(replace(marked, mask=key, marks_data=marks_data), sample, names, time_axis)
    if padding.length is not None:
        return _with_axes(marked, sample, names, time_axis)
    lengths = [key for key, name in names.items() if is_length(name) and is_scalar(sample[0][key])]
    for key in lengths:
        if key in passed or key == "lengths":
            return _with_axes(replace(marked, length=key), sample, names, time_axis)
    for key in lengths:  # these may count anything, such as a clip's words, so the padding must bear them out
        with suppress(InputError):
            found = _with_axes(replace(marked, length=key), sample, names, time_axis)
            if found.is_blank(sample):
                return found
    return padding if padding.token is None else _with_axes(padding, sample, names, 0)


def _whole_number(length: object) -> int:
    if isinstance(length, str) or not float(length).is_integer():  # type: ignore[arg-type]
        raise InputError(f"Lengths are whole numbers of steps, but one is {length!r}.")
    return int(length)  # type: ignore[call-overload]


def _along(padding: Padding, sample: Sequence[Record], axis: int) -> Padding:
    """The padding if it lies along this axis, with the end at which lengths leave it."""
    padding = replace(padding, axes={padding.main: axis})
    by_length = padding.length is not None and padding.mask is None
    return replace(padding, left=padding.is_left(sample)) if by_length else padding


def _with_axes(
    padding: Padding, sample: Sequence[Record], names: Collection[Field], time_axis: int | None
) -> Padding:
    """The padding with its time axis, and with every other field that is as long."""
    padding = _along(padding, sample, _padded_axis(padding, sample) if time_axis is None else time_axis)
    axes = dict(padding.axes)
    sizes = [padding.size(record) for record in sample]
    for key in names:
        if key != padding.length and all(isinstance(record[key], Tensor) for record in sample):
            for axis in range(sample[0][key].ndim):
                if [record[key].shape[axis] for record in sample] == sizes:
                    axes.setdefault(key, axis)
    return replace(padding, axes=axes)


def _padded_axis(padding: Padding, sample: Sequence[Record]) -> int:
    """The axis that a mask or lengths describe: the one that fits, with only filler past the end."""
    shapes = np.array([record[padding.main].shape for record in sample])
    if padding.mask is not None:
        sizes = np.array([[record[padding.mask].numel()] for record in sample])
        fits = (shapes == sizes).all(0)
    else:
        sizes = np.array([[_whole_number(record[padding.length])] for record in sample])  # type: ignore[index]
        fits = (shapes >= sizes).all(0)
    axes = np.flatnonzero(fits).tolist()
    if len(axes) > 1:
        axes = [axis for axis in axes if _along(padding, sample, axis).is_blank(sample)] or axes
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
