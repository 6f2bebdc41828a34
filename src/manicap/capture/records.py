"""Whatever holds the inputs, read as one record per input: its fields, by name or by position."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, unpack_sequence
from torch.utils.data import DataLoader, IterableDataset, RandomSampler, SequentialSampler, default_collate

from manicap.errors import InputError

Field: TypeAlias = str | int
Record: TypeAlias = dict[Field, Any]

NO_LABEL = -100  # what torch's losses ignore, and so what label tensors are padded with
WORD_IDS = "word_ids"  # the field that has each token's word, or None
N_WORDS = "number of words"  # the field that counts them, unless the input was truncated


class Packed(tuple):
    """Holds one sequence that the model takes as part of a PackedSequence."""


@dataclass(frozen=True)
class Source:
    """The records, and what is known about them beforehand."""

    records: Iterator[Record]
    count: int | None = None
    subset: tuple[list[int], int] | None = None  # the rows that a sampler picks, and its dataset's size
    batch_size: int | None = None
    unsure: bool = False  # arrays were split along their first axis, but might be time-first
    swapped: int | None = None  # the size of that axis, if only the second one matches the labels


def read(inputs: Any, *, n_labels: int | None, batch_axis: int | None) -> Source:
    """Open a tensor, a dict or tuple of them, a list, a Dataset, a DataLoader or any iterable."""
    if isinstance(inputs, DataLoader):
        return _from_loader(inputs, n_labels, batch_axis)
    if isinstance(inputs, str | bytes) or not (np.iterable(inputs) or hasattr(inputs, "__getitem__")):
        raise InputError(
            "inputs must be a tensor, a list, a Dataset or a DataLoader, "
            f"but it is a {type(inputs).__name__}."
        )
    arguments = isinstance(inputs, tuple) and len(inputs) != n_labels and len(inputs) <= 8
    if hasattr(inputs, "to_numpy"):
        inputs = inputs.to_numpy()
    if arguments or hasattr(inputs, "ndim") or isinstance(inputs, Mapping | PackedSequence):
        return _from_columns(inputs, n_labels, batch_axis)
    if isinstance(inputs, IterableDataset) or not (
        hasattr(inputs, "__len__") and hasattr(inputs, "__getitem__")
    ):
        return Source(map(_record, inputs))
    return Source((_record(inputs[row]) for row in range(len(inputs))), len(inputs))


def _from_loader(loader: DataLoader, n_labels: int | None, batch_axis: int | None) -> Source:
    """Load the same data anew, in the dataset's order, so that neither shuffling nor sorting mislabels it."""
    dataset: Any = loader.dataset
    streamed = isinstance(dataset, IterableDataset)
    if streamed:
        unordered = loader.num_workers > 1
    else:
        unordered = loader.batch_sampler is None and not isinstance(loader.sampler, SequentialSampler)
    if unordered and n_labels is not None:
        raise InputError(
            "This DataLoader gives its inputs in no fixed order, so separate labels cannot be matched to "
            "them. Put the labels in its batches, or pass its dataset."
        )
    if loader.batch_sampler is None:  # the dataset makes the batches
        batches = (_from_columns(batch, None, batch_axis).records for batch in loader)
        return Source(chain.from_iterable(batches), unsure=batch_axis is None)
    rows = None if streamed else _sampled_rows(loader)
    ordered: Iterable[list[Record]] = DataLoader(
        dataset,
        batch_size=loader.batch_size or 32,
        sampler=rows,
        collate_fn=_CollateAlone(loader.collate_fn),
        num_workers=loader.num_workers,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
    )
    records = chain.from_iterable(ordered)
    if rows is None:
        return Source(records, batch_size=loader.batch_size)
    return Source(records, len(rows), (rows, len(dataset)), loader.batch_size)


def _sampled_rows(loader: DataLoader) -> list[int]:
    everything = range(len(loader.dataset))  # type: ignore[arg-type]
    if loader.batch_size is None:
        return sorted({int(row) for batch in loader.batch_sampler or () for row in batch})
    if isinstance(loader.sampler, RandomSampler) and len(loader.sampler) >= len(everything):
        return list(everything)  # without drawing from the user's generator
    return sorted({int(row) for row in loader.sampler})


@dataclass(frozen=True)
class _CollateAlone:
    """Gives the user's collate function one item at a time, so that it has nothing to pad or reorder."""

    collate: Callable[[list[Any]], Any]

    def __call__(self, items: list[Any]) -> list[Record]:
        if self.collate is default_collate:
            return [_record(item) for item in items]
        return [_record(_unbatch(self.collate([item]), item)) for item in items]


def _unbatch(value: Any, item: Any) -> Any:
    """The one input in a batch of one."""
    if isinstance(value, PackedSequence):
        return Packed(unpack_sequence(value))
    if isinstance(value, Mapping):
        return {key: _unbatch(part, item) for key, part in value.items()}
    if isinstance(value, tuple | list):
        if len(value) == 1 and (value[0] is item or not getattr(value[0], "ndim", 0)):
            return value[0]
        return tuple(_unbatch(part, item) for part in value)
    if getattr(value, "ndim", 0) and 1 in value.shape[:2]:
        return value[0] if len(value) == 1 else value[:, 0]
    return value


def _from_columns(batch: Any, n_labels: int | None, batch_axis: int | None) -> Source:
    """Split arrays that hold many inputs each."""
    if isinstance(batch, PackedSequence) or not isinstance(batch, Mapping | tuple | list):
        batch = [batch]
    columns = dict(batch) if isinstance(batch, Mapping) else dict(enumerate(batch))
    for field, column in columns.items():
        if isinstance(column, PackedSequence):
            columns[field] = [Packed([sequence]) for sequence in unpack_sequence(column)]
    shapes = {field: shape for field, column in columns.items() if (shape := _shape(column))}
    if not shapes:
        raise InputError("inputs holds no array. Pass a tensor with one input per row.")
    first = next(iter(shapes.values()))
    count = n_labels if n_labels in first[:2] and batch_axis is None else first[:2][-1 if batch_axis else 0]
    for field, shape in shapes.items():
        if count not in shape[:2]:
            raise InputError(
                f"There are {count} inputs, but field {field!r} has shape {shape}. Each field needs one "
                "entry per input. Pass batch_axis=1 if they are time-first, and give the model anything else "
                "with forward=lambda x: model(x, ...)."
            )
        if shape[1:2] == (count,) and (shape[0] != count or (batch_axis and not is_mask(field))):
            columns[field] = columns[field].swapaxes(0, 1)
    records = (
        {field: _value(column[row]) if field in shapes else column for field, column in columns.items()}
        for row in range(count)
    )
    if len(getattr(batch, "encodings", None) or ()) == count:
        records = (_words(batch.encodings[row]) | record for row, record in enumerate(records))
    if batch_axis is not None:
        return Source(records, count)
    if first[0] != count:
        return Source(records, count, swapped=first[0])
    return Source(records, count, unsure=first[:2] == (count, count))


def _words(encoding: Any) -> Record:
    """What a fast tokenizer knows about the words of one input."""
    word_ids = encoding.word_ids
    if encoding.n_sequences > 1:  # the words of a second text are numbered on from those of the first
        pairs = list(zip(word_ids, encoding.sequence_ids, strict=True))
        n_first = max((word + 1 for word, text in pairs if text == 0), default=0)
        word_ids = [word + n_first if text else word for word, text in pairs]
    n_words = max((word + 1 for word in word_ids if word is not None), default=0)
    return {WORD_IDS: word_ids, N_WORDS: None if encoding.overflowing else n_words}


def are_tokens(value: Any) -> bool:
    """Whether a field holds a sequence of the whole numbers that an embedding takes."""
    return isinstance(value, Tensor) and value.ndim == 1 and value.dtype in (torch.int32, torch.int64)


def is_mask(name: Field) -> bool:
    """Whether a field is named as a mask. These are (batch, time) even in time-first models."""
    return str(name).split("_")[-1] in ("mask", "masks")


def _shape(column: Any) -> tuple[int, ...]:
    if isinstance(column, tuple | list):
        return (len(column),)
    return tuple(getattr(column, "shape", ()))


def _record(item: Any) -> Record:
    if isinstance(item, Mapping):
        record = {field: _value(value) for field, value in item.items()}
        # Hugging Face processors wrap even one input in a batch.
        wrapped = hasattr(item, "convert_to_tensors") or getattr(record.get("input_ids"), "ndim", 0) == 2
        arrays = {field: value for field, value in record.items() if getattr(value, "ndim", 0)}
        if wrapped and all(value.ndim > 1 and len(value) == 1 for value in arrays.values()):
            record |= {field: value[0] for field, value in arrays.items()}
        encodings = getattr(item, "encodings", None)
        return _words(encodings[0]) | record if encodings else record
    if not _has_fields(item):
        return {0: _value(item)}
    record = {}
    for part in item:
        for field, value in _record(part).items():
            record[len(record) if isinstance(field, int) else field] = value
    return record


def _has_fields(item: Any) -> bool:
    """True for (input, label) and the like; false for an array spelled as a list."""
    if isinstance(item, Packed) or not isinstance(item, tuple | list):
        return False
    if isinstance(item, tuple):
        return not all(isinstance(part, Number) for part in item)
    single_values = all(isinstance(part, Number | str | None) for part in item)
    return not (single_values or all(isinstance(part, list) for part in item))


def _value(value: Any) -> Any:
    """Numbers as a tensor. Single numbers, text and anything else stay as they are."""
    if isinstance(value, Tensor):
        return value.detach().clone()  # a generator may fill the same tensor again
    if isinstance(value, np.ndarray) or (isinstance(value, Sequence) and not isinstance(value, str | Packed)):
        try:
            array = np.array(value)  # a copy, since torch takes neither read-only nor reversed arrays
        except ValueError:
            return value
        return torch.from_numpy(array) if array.dtype.kind in "biufc" else value
    return value


def is_scalar(value: Any) -> bool:
    """Whether a field holds one number or text, as a label or a length does."""
    if isinstance(value, Tensor):
        return value.ndim <= 1 and value.numel() == 1
    return isinstance(value, Number | str | np.generic)
