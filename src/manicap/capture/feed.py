"""From records to calls of the model: each input without its padding, and batches of inputs of one shape."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from manicap.capture import huggingface
from manicap.capture.arguments import Arguments
from manicap.capture.labels import Labellings, find_field
from manicap.capture.padding import GIVEN_LENGTH, Padding, find_padding, is_length
from manicap.capture.records import NO_LABEL, Field, Packed, Record, Source, are_tokens, is_mask, is_scalar
from manicap.errors import InputError

_SAMPLE = 32  # records read ahead to learn their form
_MOST_WAITING = 2**28  # bytes of inputs that may wait for others of their shape


class Steps(NamedTuple):
    """The steps of a sequence that hold data, and how many it came with."""

    kept: np.ndarray
    size: int


class Pick(NamedTuple):
    """A point of `reduce="tokens"`: its number, and its positions among the `n_positions` of its input."""

    point: int
    positions: list[int]
    n_positions: int


@dataclass
class Input:
    """One input: its `record` as it came, the model's `arguments`, and the `steps` of each sequence."""

    row: int
    record: Record
    arguments: Record
    steps: dict[Field, Steps]
    picks: dict[str | None, list[Pick]]  # by labelling


class Feed:
    """The model's arguments for each input, without labels or padding.

    Attributes
    ----------
    head : list of Input
        The first few inputs.
    main : field
        The one that counts as "input".
    paddings : dict
        How it is padded, and how a decoder's input is if there is one.
    keeps_padding : bool
        Whether the model must get `main` with its padding, which is then cut from the layers instead.
    axis : int
        Where inputs are stacked into a batch: 0, or 1 for a time-first model.
    """

    def __init__(
        self,
        model: nn.Module,
        forward: Callable[..., Any] | None,
        source: Source,
        labellings: Labellings,
        *,
        lengths: Any,
        time_axis: int | None,
    ) -> None:
        self.axis = 0
        self.n_read = 0
        self._labellings = labellings
        weights = list(model.parameters())
        self._device = weights[0].device if weights else None
        dtypes = {weight.dtype for weight in weights if weight.is_floating_point()}
        self._dtype = dtypes.pop() if len(dtypes) == 1 else None

        records = source.records
        if lengths is not None and not isinstance(lengths, str | int):
            records, lengths = _with_lengths(source, lengths), GIVEN_LENGTH
        head = list(islice(records, _SAMPLE))
        if not head:
            raise InputError("inputs is empty. At least two inputs are needed.")
        self._records = chain(head, records)
        self._fields = head[0].keys()
        for record in head:
            self._check_fields(record)
        labellings.find_fields(head[0])
        length = None if lengths is None or lengths is False else find_field("lengths", lengths, head[0])
        self.arguments = Arguments(model, forward, head[0], labellings.fields, length)
        self.main, self._names = self.arguments.main, self.arguments.names
        self._packed = {field for field in self._names if isinstance(head[0][field], Packed)}
        embeds = any(isinstance(module, nn.Embedding | nn.EmbeddingBag) for module in model.modules())
        self.takes_tokens = embeds and are_tokens(head[0][self.main])
        self.keeps_padding = huggingface.has_fixed_window(model) and not self.takes_tokens
        sequences = [self.main] if self.arguments.decoder is None else [self.main, self.arguments.decoder]
        self.paddings = {
            field: Padding(field)
            if lengths is False
            else self._padding(model, field, head, length, time_axis)
            for field in sequences
        }
        if labellings.guessed:
            self._check_guess(head)
        self.head = [self._input(row, record) for row, record in enumerate(head)]

    def _padding(
        self, model: nn.Module, main: Field, head: list[Record], length: Field | None, time_axis: int | None
    ) -> Padding:
        """Find the padding of the input or of the decoder's input, each from its own fields."""
        first, decoder = head[0], main != self.main
        names = self.arguments.fields_of(
            main, [f for f in first if f in self._names or f not in self._labellings.fields]
        )
        token: tuple[Field, list[int]] | None = None
        pad = [] if (pad_token := huggingface.pad_token(model)) is None else [pad_token]
        if decoder and are_tokens(first.get("labels")) and huggingface.is_encoder_decoder(model):
            token = ("labels", [NO_LABEL, *pad]) if first["labels"].shape == first[main].shape[:1] else None
        if token is None and pad and are_tokens(first[main]):
            token = (main, pad)
        known = Padding(
            main,
            length=None if decoder else length,
            fillers=huggingface.filler_tokens(model),
            token=token,
            decoder=decoder,
        )
        return find_padding(known, head, names, self._names, None if decoder else time_axis)

    def _check_guess(self, head: list[Record]) -> None:
        """Only the padding can tell (x, lengths, y) from (x, y, lengths) or (x, y, index)."""
        taken, padding = self._labellings.fields, self.paddings[self.main]
        rivals = [
            f for f, value in head[0].items() if isinstance(f, int) and f not in taken and is_scalar(value)
        ]
        if rivals and not (rivals == [padding.length] and padding.is_blank(head)):
            raise InputError(
                f"The fields at positions {[*rivals, *taken]} could each be the label. Say which, as in "
                "labels=1, and which holds lengths, if any, as in lengths=2."
            )

    def _check_fields(self, record: Record) -> None:
        if record.keys() != self._fields:
            raise InputError(
                f"The first input has the fields {list(self._fields)}, but another has {list(record)}."
            )

    def _input(self, row: int, record: Record) -> Input:
        self._check_fields(record)
        cut, steps = record, {}
        for field, padding in self.paddings.items():
            if padding.axes:
                steps[field] = Steps(padding.kept(record), padding.size(record))
                if not (self.keeps_padding and field == self.main):
                    cut = padding.cut(cut, steps[field].kept)
            elif are_tokens(record[field]):
                steps[field] = Steps(np.arange(len(record[field])), len(record[field]))
        arguments = {field: cut[field][0] if field in self._packed else cut[field] for field in self._names}
        return Input(row, record, arguments, steps, {})

    def inputs(self) -> Iterator[Input]:
        """Every input, once. Their labels are collected on the way, and checked at the end."""
        for row, record in enumerate(self._records):
            one = self._input(row, record)
            self._labellings.collect(row, record)
            self.n_read += 1
            yield one
        self._labellings.finish(self.n_read)

    def batches(self, inputs: Iterable[Input], size: int) -> Iterator[list[Input]]:
        """Batches of inputs of one shape. Nothing is ever padded."""
        waiting: dict[tuple, list[Input]] = {}
        n_bytes = 0
        for one in inputs:
            shape = tuple(getattr(value, "shape", ()) for value in one.arguments.values())
            waiting.setdefault(shape, []).append(one)
            n_bytes += self._n_bytes(one)
            if len(waiting[shape]) < size and n_bytes > _MOST_WAITING:
                shape = max(waiting, key=lambda shape: len(waiting[shape]))
            elif len(waiting[shape]) < size:
                continue
            batch = waiting.pop(shape)
            n_bytes -= sum(map(self._n_bytes, batch))
            yield batch
        yield from waiting.values()

    def _n_bytes(self, one: Input) -> int:
        return (one.arguments if self.main in self._packed else one.record)[self.main].nbytes

    def collate(self, inputs: Sequence[Record]) -> Record:
        """A batch. It is a copy, so a model that works in place cannot change the user's data."""
        return {field: self._stack(field, [one[field] for one in inputs]) for field in self._names}

    def _stack(self, field: Field, values: list[Any]) -> Any:
        first, name = values[0], self._names[field]
        if first is None or isinstance(first, bool):  # an option, such as use_cache=False
            return first
        if not isinstance(first, Tensor) and (isinstance(first, str) or not is_scalar(first)):
            return values
        tensors = [torch.as_tensor(value) for value in values]
        if field in self._packed:
            moved = [tensor.to(self._device, self._dtype_for(tensor)) for tensor in tensors]
            return pack_sequence(moved, enforce_sorted=False)
        batch_first = (is_scalar(first) and field not in self.paddings) or is_mask(name)
        batch = torch.stack(tensors, 0 if batch_first else self.axis)
        return batch if is_length(name) else batch.to(self._device, self._dtype_for(batch))

    def _dtype_for(self, tensor: Tensor) -> torch.dtype | None:
        return self._dtype if tensor.is_floating_point() else None

    def resized(self, arguments: Record, main: Field, axis: int, size: int) -> Record:
        """An input with `main` cut or repeated to `size` along one axis, and its masks and length too."""
        old = arguments[main].shape[axis]

        def resize(field: Field, value: Any) -> Any:
            if is_length(self._names[field]) and is_scalar(value):
                return value * 0 + size if value == old else value
            if not isinstance(value, Tensor) or old not in value.shape:
                return value
            along = axis if value.shape[axis : axis + 1] == (old,) else value.shape.index(old)
            return value.index_select(along, torch.arange(size, device=value.device) % old)

        own = self.arguments.fields_of(main, arguments)
        return arguments | {field: resize(field, arguments[field]) for field in own}


def _with_lengths(source: Source, lengths: Any) -> Iterator[Record]:
    values = list(lengths)
    if source.subset and len(values) == source.subset[1]:
        values = [values[row] for row in source.subset[0]]
    row = -1
    for row, record in enumerate(source.records):
        if row == len(values) or source.count not in (None, len(values)):
            break
        yield record | {GIVEN_LENGTH: values[row]}
    else:
        if row + 1 == len(values):
            return
    raise InputError(f"There are {len(values)} lengths, which is not one per input.")
