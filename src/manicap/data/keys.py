"""Keys: the names by which cells are told apart."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from manicap.errors import InputError

#: The keys that every table has, in the order in which `Cells` are indexed. Any others follow them.
STANDARD_KEYS = ("manifolds", "layer", "step", "epoch")


class Key(Mapping[str, Any]):
    """Where a set of manifolds comes from: a number or a text for each of any names.

    Parameters
    ----------
    manifolds : str, optional
        The labelling, such as "word" or "speaker".
    layer : str, optional
    step, epoch : float, optional
    **others
        Any further keys, such as `model` or `seed`. Each becomes a column of the results.

    Examples
    --------
    >>> key = Key(layer="conv1", seed=3)
    >>> key["seed"], key.layer, key.epoch
    (3, 'conv1', None)
    """

    def __init__(
        self,
        manifolds: str | None = None,
        layer: str | None = None,
        step: float | None = None,
        epoch: float | None = None,
        **others: Any,
    ) -> None:
        given = dict(zip(STANDARD_KEYS, (manifolds, layer, step, epoch), strict=True)) | others
        self._values = {name: _checked(name, value) for name, value in given.items() if value is not None}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (name in STANDARD_KEYS or name in self._values):
            raise AttributeError(name)
        return self._values.get(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __or__(self, changes: Mapping[str, Any]) -> "Key":
        return Key(**{**self._values, **changes})

    def __repr__(self) -> str:
        return f"Key({', '.join(f'{name}={value!r}' for name, value in self.items())})"

    def __str__(self) -> str:
        named = [
            f"{value!r} {name}" if name == "manifolds" else f"{name} {value!r}"
            for name, value in self.items()
        ]
        return ", ".join(named) or "the data"


def key_names(keys: Iterable[Iterable[str]]) -> list[str]:
    """The standard names, and then the others that any of these keys uses."""
    return list(dict.fromkeys([*STANDARD_KEYS, *(name for key in keys for name in key)]))


def _checked(name: str, value: Any) -> Any:
    """A value that a table can hold and give back."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(plain, str | int | float) or (isinstance(plain, float) and not math.isfinite(plain)):
        raise InputError(f"The key {name} must be a text or a finite number, but it is {value!r:.80}.")
    if name in ("step", "epoch") and isinstance(plain, str):
        raise InputError(f"The key {name} must be a number, but it is {value!r:.80}. Give text another key.")
    return plain
