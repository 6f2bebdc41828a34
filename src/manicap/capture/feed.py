"""From records to calls of the model: which field is which argument, and which inputs share a batch."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from manicap.capture.labels import Labellings, find_field
from manicap.capture.padding import GIVEN_LENGTH, find_padding, is_length
from manicap.capture.records import Field, Packed, Record, Source, is_mask, is_scalar
from manicap.errors import InputError

_SAMPLE = 32  # records read ahead to learn their form
_MOST_WAITING = 2**28  # bytes of inputs that may wait for others of their shape


class Feed:
    """The model's arguments for each input, without labels or padding.

    Attributes:
        sample: the first few inputs.
        main: the field that counts as "input".
        padding: how they were padded.
        axis: where inputs are stacked into a batch: 0, or 1 for a time-first model.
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
        self._forward = forward or model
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
        labellings.find_fields(head[0])
        length = None if lengths is None else find_field("lengths", lengths, head[0])
        fields = {f: value for f, value in head[0].items() if f not in labellings.fields.values()}
        self._bind(inspect.signature(forward or model.forward), fields, length)
        self._packed = {field for field in self._names if isinstance(fields[field], Packed)}
        known = {field: field for field in fields} | self._names
        self.padding = find_padding(head, known, self.main, self._names, length=length, time_axis=time_axis)
        if labellings.guessed:
            self._check_guess(head, fields)
        self.sample = [self._arguments(record) for record in head]

    def _bind(self, signature: inspect.Signature, fields: Record, length: Field | None) -> None:
        """Match fields to parameters. Indices, file names and unused labels are not the model's business."""
        parameters = signature.parameters.values()
        slots = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        kinds = {p.kind for p in parameters}
        arrays = [f for f, v in fields.items() if isinstance(v, Packed) or getattr(v, "ndim", 0) > 0]
        if not arrays:
            types = ", ".join(type(value).__name__ for value in fields.values())
            raise InputError(
                f"An input must hold a tensor, but the first holds only {types}. "
                "Tokenize text and turn images into tensors first."
            )
        self._names: dict[Field, Field] = {}  # each field that the model gets, and its name there
        self._positional: list[Field] = []
        self._whole = False  # whether the model takes one dict
        for field in (field for field in fields if isinstance(field, int)):
            slot = slots[len(self._positional)] if len(self._positional) < len(slots) else None
            if slot is None:
                wanted = inspect.Parameter.VAR_POSITIONAL in kinds and field in arrays
            else:
                wanted = field in arrays or slot.default is slot.empty or is_length(slot.name)
            if wanted:
                self._positional.append(field)
                self._names[field] = slot.name if slot else field
        named = [f for f in fields if isinstance(f, str) and f not in ("label", "labels", GIVEN_LENGTH)]
        self._names |= {field: field for field in named if field in signature.parameters}
        data = [field for field in arrays if field in named and not is_mask(field)]
        if not self._positional and slots and not self._names.keys() & data:
            self._whole = len(data) > 1 or slots[0].name in ("batch", "features", "sample")
            self._positional = [] if self._whole else [*data]
            self._names |= {field: field for field in (named if self._whole else data)}
        elif inspect.Parameter.VAR_KEYWORD in kinds:
            self._names |= {field: field for field in named if field in arrays}
        if length is not None and length not in self._names:
            for parameter in parameters:
                if is_length(parameter.name) and parameter.name not in self._names.values():
                    self._names[length] = parameter.name
        order = {slot.name: position for position, slot in enumerate(slots)}
        passed = [field for field in arrays if field in self._names and not is_mask(self._names[field])]
        if not passed:
            raise InputError(
                f"The inputs' fields are {list(fields)}, but the model takes {list(signature.parameters)}. "
                "Rename the fields, or pass forward=, a function that takes them and calls the model."
            )
        self.main = min(passed, key=lambda f: -1 if f in self._positional else order.get(str(f), len(order)))

    def _check_guess(self, head: list[Record], fields: Record) -> None:
        """Only the padding can tell (x, lengths, y) from (x, y, lengths) or (x, y, index)."""
        rivals = [field for field, value in fields.items() if isinstance(field, int) and is_scalar(value)]
        if rivals == [self.padding.length] and self.padding.is_blank(head):
            return
        if rivals:
            raise InputError(
                f"The fields at positions {[*rivals, *self._labellings.fields.values()]} could each be the "
                "label. Say which, as in labels=1, and which holds lengths, if any, as in lengths=2."
            )

    def _arguments(self, record: Record) -> Record:
        if record.keys() != self._fields:
            raise InputError(
                f"The first input has the fields {list(self._fields)}, but another has {list(record)}."
            )
        record = self.padding.cut(record)
        return {field: record[field][0] if field in self._packed else record[field] for field in self._names}

    def batches(self, size: int) -> Iterator[tuple[list[int], list[Record]]]:
        """Rows, and their inputs, in batches of one shape. Nothing is ever padded."""
        waiting: dict[tuple, dict[int, Record]] = {}
        n_bytes = 0
        for row, record in enumerate(self._records):
            if row == self._labellings.count:
                self._labellings.check_count(row + 1, more=True)
            arguments = self._arguments(record)
            self._labellings.collect(record)
            shape = tuple(getattr(value, "shape", ()) for value in arguments.values())
            waiting.setdefault(shape, {})[row] = arguments
            n_bytes += arguments[self.main].nbytes
            if len(waiting[shape]) < size and n_bytes > _MOST_WAITING:
                shape = max(waiting, key=lambda shape: len(waiting[shape]))
            elif len(waiting[shape]) < size:
                continue
            batch = waiting.pop(shape)
            n_bytes -= sum(arguments[self.main].nbytes for arguments in batch.values())
            yield list(batch), list(batch.values())
        for batch in waiting.values():
            yield list(batch), list(batch.values())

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
        batch = torch.stack(
            tensors, 0 if (is_scalar(first) and field != self.main) or is_mask(name) else self.axis
        )
        return batch if is_length(name) else batch.to(self._device, self._dtype_for(batch))

    def _dtype_for(self, tensor: Tensor) -> torch.dtype | None:
        return self._dtype if tensor.is_floating_point() else None

    def call(self, batch: Record) -> None:
        if self._whole:
            self._forward(batch)
            return
        keywords = {str(self._names[f]): value for f, value in batch.items() if f not in self._positional}
        self._forward(*(batch[field] for field in self._positional), **keywords)

    def resized(self, arguments: Record, axis: int, size: int) -> Record:
        """An input cut or repeated to another size along one axis, with its masks and length to match."""
        old = arguments[self.main].shape[axis]

        def resize(field: Field, value: Any) -> Any:
            if is_length(self._names[field]) and is_scalar(value):
                return value * 0 + size if value == old else value
            if not isinstance(value, Tensor) or old not in value.shape:
                return value
            along = axis if value.shape[axis : axis + 1] == (old,) else value.shape.index(old)
            return value.index_select(along, torch.arange(size) % old)

        return {field: resize(field, value) for field, value in arguments.items()}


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
