"""The labellings of the inputs: given beside them, or read from one of their fields."""

from collections.abc import Iterator, Mapping
from operator import length_hint
from typing import Any

import numpy as np

from manicap.capture.records import Field, Record, Source, is_scalar
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError

_USUAL_NAMES = ("label", "labels", "target", "targets", "y", "class")


class Labellings:
    """The `labels` option. A single labelling has the name None.

    Attributes:
        values: each labelling's labels, by row. Those that come from a field fill up as records are read.
        fields: the field of each labelling that comes from one.
        count: the number of labels given beside the inputs, if any are.
        guessed: whether the field was chosen for being last.
    """

    def __init__(self, labels: Any) -> None:
        several = isinstance(labels, Mapping) or hasattr(labels, "columns")
        given = {str(name): value for name, value in labels.items()} if several else {None: labels}
        if not given:
            raise InputError(
                'labels is empty. Pass labels={"word": [...], "speaker": [...]}, or one sequence.'
            )
        self.fields = {name: v for name, v in given.items() if v is None or isinstance(v, str | int)}
        self.values: dict[str | None, Any] = {
            name: [] if name in self.fields else _checked(value) for name, value in given.items()
        }
        counts = {name: len(value) for name, value in self.values.items() if name not in self.fields}
        if len(set(counts.values())) > 1:
            raise InputError(f"Each labelling needs one label per input, but their lengths are {counts}.")
        self.count = next(iter(counts.values()), None)
        self.guessed = False

    def align(self, source: Source) -> None:
        """Keep the labels of the rows that a sampler picks, and compare the counts."""
        if source.subset and self.count == source.subset[1]:
            for name in self.values.keys() - self.fields.keys():
                self.values[name] = self.values[name][source.subset[0]]
            self.count = source.count
        elif source.subset and self.count is not None:
            raise InputError(
                f"There are {self.count} labels, but the DataLoader's dataset has {source.subset[1]} inputs. "
                "Give a label for each, in the dataset's order, whatever its sampler picks."
            )
        if source.count is not None:
            self.check_count(source.count)

    def check_count(self, n_inputs: int, *, more: bool = False) -> None:
        if self.count not in (None, n_inputs):
            raise InputError(
                f"There are {self.count} labels for {'at least ' * more}{n_inputs} inputs. "
                "Give one label per input."
            )

    def find_fields(self, record: Record) -> None:
        """Settle which fields hold labels, from the first record."""
        for name, field in self.fields.items():
            if field is None:
                usual = [key for key in _USUAL_NAMES if key in record]
                last = len(record) - 1
                self.guessed = not usual
                if not usual and (last == 0 or last not in record):
                    raise InputError(
                        f"There are no labels: the inputs' fields are {list(record)}. Pass one label per "
                        "input, or name the field that holds them, as in labels='speaker'."
                    )
                field = usual[0] if usual else last
            self.fields[name] = find_field("labels", field, record)

    def collect(self, record: Record) -> None:
        for name, field in self.fields.items():
            label = record[field]  # type: ignore[index]
            if not is_scalar(label):
                shape = tuple(label.shape) if hasattr(label, "shape") else label
                raise InputError(
                    f"A label is one number or text, but field {field!r} holds {shape!r}. Pass the labels "
                    "separately, or name their field with labels=. Ready-made batches go in as "
                    "DataLoader(batches, batch_size=None)."
                )
            self.values[name].append(label.item() if hasattr(label, "item") else label)

    def finish(self, n_inputs: int) -> None:
        """Check the labels against the inputs that came."""
        self.check_count(n_inputs)
        self.values |= {name: _checked(self.values[name]) for name in self.fields}


def find_field(option: str, field: Any, record: Record) -> Field:
    """The field that an option names. Negative positions count from the end."""
    found = field + len(record) if isinstance(field, int) and field < 0 else field
    if found not in record:
        raise InputError(f"{option} names the field {field!r}, but the inputs' fields are {list(record)}.")
    return found


def _checked(labels: Any) -> np.ndarray:
    """The labels as an array, refused now rather than after the long run if Manifolds would refuse them."""
    if isinstance(labels, Iterator):
        labels = list(labels)
    count = max(getattr(labels, "shape", None) or [length_hint(labels)])
    if count == 0:
        raise InputError(f"labels must be a sequence with one label per input, but it is {labels!r}.")
    return Manifolds(np.zeros(count), labels).labels
