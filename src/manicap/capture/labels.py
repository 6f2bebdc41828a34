"""The labellings of the inputs, and their groups: given beside them, or read from one of their fields."""

from collections.abc import Iterator, Mapping
from operator import length_hint
from typing import Any

import numpy as np

from manicap.capture.points import Labelled
from manicap.capture.records import Field, Record, Source, is_scalar
from manicap.capture.reduce import reductions_by_labelling
from manicap.data.labelling import encode_labels
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError

_USUAL_NAMES = ("label", "labels", "target", "targets", "y", "class")


class Column:
    """A label or a group for each input. If `per_token`, each is a sequence of labels.

    Attributes
    ----------
    given : bool
        Whether the values came beside the inputs. Otherwise they are read from `field`.
    values : sequence
        By row. Single values from a field fill up as records are read.
    """

    def __init__(self, noun: str, option: Any, *, per_token: bool = False) -> None:
        self.noun, self.per_token = noun, per_token
        self.given = not (option is None or isinstance(option, str | int))
        self.field: Any = None if self.given else option
        self.values: Any = self._checked(option) if self.given else []

    def _checked(self, values: Any) -> Any:
        """The values, refused now rather than after the long run if Manifolds would refuse them."""
        if isinstance(values, Iterator):
            values = list(values)
        count = max(getattr(values, "shape", None) or [length_hint(values)])
        if count == 0:
            raise InputError(
                f"{self.noun}s must be a sequence with one {self.noun} per input, but it is {values!r}."
            )
        if self.per_token:
            return values if getattr(values, "ndim", 0) > 1 else list(values)
        if self.noun == "group":
            return encode_labels(values, "group")[1]
        if isinstance(values, list) and isinstance(values[0], list) and len(values[0]) > 1:
            raise InputError("Each input has a list of labels. For a point per token, pass reduce='tokens'.")
        return Manifolds(np.zeros(count), values).labels

    def of(self, row: int, record: Record) -> Any:
        return self.values[row] if self.given else record[self.field]

    def collect(self, record: Record) -> None:
        if self.given or self.per_token:
            return
        if not is_scalar(value := record[self.field]):
            shape = tuple(value.shape) if hasattr(value, "shape") else value
            raise InputError(
                f"A {self.noun} is one number or text, but field {self.field!r} holds {shape!r}. Pass the "
                f"{self.noun}s separately, or name their field with {self.noun}s=. For a label per token, "
                "pass reduce='tokens'. Ready-made batches go in as DataLoader(batches, batch_size=None)."
            )
        self.values.append(value.item() if hasattr(value, "item") else value)

    def finish(self) -> None:
        if not (self.given or self.per_token):
            self.values = self._checked(self.values)


class Labellings:
    """The options `labels`, `groups` and `reduce`. A single labelling has the name None.

    Attributes
    ----------
    labels, reduces : dict
        Each labelling's Column, and how its layers are reduced.
    groups : Column or None
    count : int or None
        The number of labels given beside the inputs, if any are.
    guessed : bool
        Whether a field was taken for the labels only because it is the last.
    """

    def __init__(self, labels: Any, groups: Any, reduce: Any) -> None:
        several = isinstance(labels, Mapping) or hasattr(labels, "columns")
        given = {str(name): value for name, value in labels.items()} if several else {None: labels}
        if not given:
            raise InputError(
                'labels is empty. Pass labels={"word": [...], "speaker": [...]}, or one sequence.'
            )
        self.reduces = reductions_by_labelling(reduce, list(given))
        self.labels = {
            name: Column("label", value, per_token=self.reduces[name] == "tokens")
            for name, value in given.items()
        }
        self.groups = None if groups is None else Column("group", groups)
        self._columns = [*self.labels.values(), *([self.groups] if self.groups else [])]
        counts = {name: len(column.values) for name, column in self.labels.items() if column.given}
        if len(set(counts.values())) > 1:
            raise InputError(f"Each labelling needs one label per input, but their lengths are {counts}.")
        self.count = next(iter(counts.values()), None)
        self.guessed = False

    @property
    def fields(self) -> list[Field]:
        """The fields that hold labels or groups."""
        return [column.field for column in self._columns if not column.given]

    def align(self, source: Source) -> None:
        """Keep the labels of the rows that a sampler picks, and compare the counts."""
        if source.subset:
            rows, n_in_dataset = source.subset
            for column in (column for column in self._columns if column.given):
                if len(column.values) != n_in_dataset:
                    raise InputError(
                        f"There are {len(column.values)} {column.noun}s, but the DataLoader's dataset has "
                        f"{n_in_dataset} inputs. Give a {column.noun} for each, in the dataset's order, "
                        "whatever its sampler picks."
                    )
                column.values = [column.values[row] for row in rows]
            self.count = self.count and len(rows)
        if source.count is not None:
            self._check_count(source.count)

    def _check_count(self, n_inputs: int, *, so_far: bool = False) -> None:
        for column in self._columns:
            count = len(column.values)
            if column.given and (count < n_inputs or (count > n_inputs and not so_far)):
                raise InputError(
                    f"There are {count} {column.noun}s for {'at least ' * so_far}{n_inputs} inputs. "
                    f"Give one {column.noun} per input."
                )

    def find_fields(self, record: Record) -> None:
        """Settle which fields hold labels, from the first record."""
        for column in (column for column in self._columns if not column.given):
            if column.field is None:
                usual = [key for key in _USUAL_NAMES if key in record]
                last = len(record) - 1
                self.guessed = not usual
                if not usual and (last == 0 or last not in record):
                    raise InputError(
                        f"There are no labels: the inputs' fields are {list(record)}. Pass one label per "
                        "input, or name the field that holds them, as in labels='speaker'."
                    )
                column.field = usual[0] if usual else last
            column.field = find_field(f"{column.noun}s", column.field, record)

    def collect(self, row: int, record: Record) -> None:
        self._check_count(row + 1, so_far=True)
        for column in self._columns:
            column.collect(record)

    def finish(self, n_inputs: int) -> None:
        """Check the labels against the inputs that came."""
        self._check_count(n_inputs)
        for column in self._columns:
            column.finish()

    def per_input(self) -> dict[str | None, Labelled]:
        """The labellings that have a point for each input."""
        groups = None if self.groups is None else [int(group) for group in self.groups.values]
        return {
            name: Labelled(list(column.values), groups)
            for name, column in self.labels.items()
            if not column.per_token
        }


def find_field(option: str, field: Any, record: Record) -> Field:
    """The field that an option names. Negative positions count from the end."""
    found = field + len(record) if isinstance(field, int) and field < 0 else field
    if found not in record:
        raise InputError(f"{option} names the field {field!r}, but the inputs' fields are {list(record)}.")
    return found
