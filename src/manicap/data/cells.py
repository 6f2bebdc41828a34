"""Cells: many sets of manifolds, each known by a key and loaded only when it is asked for."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from manicap.data.keys import Key, key_names
from manicap.data.manifolds import Manifolds
from manicap.disk import Stamp
from manicap.errors import InputError


@dataclass(frozen=True)
class Cell:
    """A key, and the function that loads its manifolds.

    A study calls `load` from several threads, perhaps more than once, and records an InputError as the
    cell's `error`. The function must keep alive whatever it reads from.
    """

    key: Key
    load: Callable[[], Manifolds]
    n_bytes: int = 0  # the memory that loading takes, if known, so that a study loads few large cells at once
    portable: bool = False  # whether `load` is small to pickle, so that a cluster's workers may call it
    stamps: tuple[Stamp, ...] = ()  # of the files that its points and labels come from, when first read
    settings: Mapping[str, Any] = field(default_factory=dict)  # for the results, such as "step_unit"


class Cells(Mapping[Any, Any]):
    """Read-only cells, indexed like nested dicts by the fields that their keys use, in the order of `Key`.

    So `cells["conv1"]` or `cells["word"]["conv1"][3]` loads one `Manifolds`. `a | b` holds the cells of both.

    Attributes
    ----------
    cells : tuple of Cell

    Examples
    --------
    >>> from manicap.data.cells import Cell, Key
    >>> cells = mc.Cells([Cell(Key(layer="conv1"), lambda: mc.synthetic.gaussian(4, 3, 20))])
    >>> (cells.with_keys(seed=1) | cells.with_keys(seed=2))["conv1"][2]
    Manifolds(4 manifolds × 3 points × 20 features)
    """

    def __init__(self, cells: Iterable[Cell], _chosen: tuple[str, ...] = ()) -> None:
        self.cells = tuple(cells)
        self._chosen = _chosen
        for key, count in Counter(cell.key for cell in self.cells).items():
            if count > 1:
                raise InputError(f"{count} cells are all called {key}. Tell them apart with with_keys().")

    def with_keys(self, **fields: Any) -> "Cells":
        """The same cells with keys of any name set, each to a value or to a function of its old value.

        For example `with_keys(model="resnet", seed=3)`, or `with_keys(step=lambda frame: 20 * frame)`. A
        function is not applied to a cell that lacks the key, and None removes a key.
        """

        def change(old: Any, new: Any) -> Any:
            return new if not callable(new) else None if old is None else new(old)

        def rekey(key: Key) -> Key:
            return key | {name: change(key.get(name), new) for name, new in fields.items()}

        return Cells(replace(cell, key=rekey(cell.key)) for cell in self.cells)

    def __or__(self, other: "Cells") -> "Cells":
        return Cells(self.cells + other.cells)

    @cached_property
    def _fields(self) -> list[str]:
        """The fields still to be indexed."""
        keys = [cell.key for cell in self.cells]
        used = [name for name in key_names(keys) if any(name in key for key in keys)]
        return [name for name in used if name not in self._chosen]

    @cached_property
    def _groups(self) -> dict[Any, list[Cell]]:
        groups: dict[Any, list[Cell]] = {}
        for cell in self.cells:
            groups.setdefault(cell.key.get(self._fields[0]) if self._fields else None, []).append(cell)
        return groups

    def __getitem__(self, name: Any) -> Any:
        if name not in self._groups:
            raise KeyError(f"{name!r} is not among {list(self)}")
        inner = Cells(self._groups[name], (*self._chosen, *self._fields[:1]))
        return inner if inner._fields else inner.cells[0].load()

    def __contains__(self, name: object) -> bool:
        return name in self._groups

    def __iter__(self) -> Iterator[Any]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __repr__(self) -> str:
        lines = [f"Cells({len(self.cells):,})"]
        for name in self._fields:
            values = [repr(value) for value in dict.fromkeys(c.key.get(name) for c in self.cells)]
            shown = values if len(values) <= 16 else [*values[:8], f"... ({len(values)} in all)", values[-1]]
            lines.append(f"  {name}: {', '.join(shown)}")
        return "\n".join(lines)


def as_cells(data: Manifolds | Mapping[Any, Any], **fields: Any) -> Cells:
    """Cells from Cells, one Manifolds or a dict of them by layer. `fields` are set in every key."""
    if isinstance(data, Cells):
        return data.with_keys(**fields) if fields else data
    if isinstance(data, Manifolds):
        return Cells([Cell(Key(**fields), lambda: data)])
    if not isinstance(data, Mapping):
        raise InputError(
            f"The data must be Manifolds or a dict of them by layer, but it is a {type(data).__name__}. "
            "Pass Manifolds(points, labels)."
        )
    for name, value in data.items():
        if not isinstance(value, Manifolds):
            raise InputError(
                f"Each layer must be Manifolds, but {name!r} is of type {type(value).__name__}. Pass "
                "Manifolds(points, labels) for each, or join the results of extract as in "
                "`a.with_keys(epoch=0) | b.with_keys(epoch=1)`."
            )
    return Cells(as_cells(value, **{**fields, "layer": str(name)}).cells[0] for name, value in data.items())
