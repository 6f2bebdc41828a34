"""The `splits` option: which divisions of the manifolds in two a readout is asked to make."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from manicap.data.labelling import Labelling
from manicap.errors import InputError
from manicap.measures.declaration import Option
from manicap.wording import abridged

BALANCED, ONE_VS_REST = "balanced", "one-vs-rest"
_FORMS = (
    f'"{BALANCED}", "{ONE_VS_REST}", or named splits, each with the labels on one of its sides: '
    '{"animate": ["cat", "dog"], "big": [...]}, or as text "animate=cat,dog;big=..."'
)


def check_splits(splits: Any) -> str | dict[str, list[str]]:
    """The option as "balanced", "one-vs-rest", or the labels of each named split as text."""
    if isinstance(splits, str):
        if (kind := splits.strip().lower().replace("_", "-")) in (BALANCED, ONE_VS_REST):
            return kind
        parts = [part.partition("=") for part in splits.split(";") if part.strip()]
        named = [(name.strip(), [*filter(None, map(str.strip, side.split(",")))]) for name, _, side in parts]
    elif isinstance(splits, Mapping):
        named = [(str(name), [*map(_as_text, _as_list(side))]) for name, side in splits.items()]
    else:
        named = []
    if not named or not all(name and side for name, side in named):
        raise InputError(f"splits is {splits!r}. It must be {_FORMS}.")
    if len(dict(named)) < len(named):
        raise InputError(f"Two of the splits {splits!r} have the same name. Give each its own.")
    return dict(named)


SPLITS = Option(
    "splits",
    BALANCED,
    str,
    "What a readout must tell apart: balanced (random halves of the manifolds; the default), one-vs-rest, or "
    "named splits with the labels on one side of each, as in 'animate=cat,dog;big=bus,dog'.",
    check=check_splits,
)


@dataclass(frozen=True, eq=False)
class Splits:
    """The `splits` option, applied to one labelling.

    Attributes
    ----------
    names : tuple
        Of each split; for one against the rest, the labels. Empty for balanced splits, which are random.
    sides : ndarray of shape (n_splits, n_manifolds)
        The sign of each manifold.
    lower_bounds : ndarray of shape (n_splits,)
        The capacity of each split for points without structure.
    lower_bound : float
        The same for all the splits together.
    note : str or None
        Says which labels of named splits the labelling lacks, and which splits were dropped for that.
    """

    names: tuple[Hashable, ...]
    sides: np.ndarray
    lower_bounds: np.ndarray
    lower_bound: float
    note: str | None = None

    @classmethod
    def of(cls, labelling: Labelling, splits: Any) -> Self:
        splits, sizes = check_splits(BALANCED if splits is None else splits), labelling.distinct_sizes
        n_manifolds, note = len(sizes), None
        if splits == BALANCED:
            return cls((), np.empty((0, n_manifolds)), np.empty(0), float(2 * n_manifolds / sizes.sum()))
        if isinstance(splits, str):
            names, chosen = labelling.names, np.eye(n_manifolds, dtype=bool)
        else:
            names, chosen, note = _find_labels(labelling.names, splits)
        dimensions = _unstructured_dimensions(chosen @ sizes, ~chosen @ sizes)
        sides = np.where(chosen, 1.0, -1.0)
        return cls(names, sides, n_manifolds / dimensions, float(n_manifolds / dimensions.mean()), note)

    @property
    def is_balanced(self) -> bool:
        return not self.names


def random_sides(n_manifolds: int, count: int, generator: np.random.Generator) -> np.ndarray:
    """Signs (count, n_manifolds) that give +1 to ⌊P/2⌋ of the manifolds and −1 to the rest."""
    return np.where(np.argsort(generator.random((count, n_manifolds)), axis=1) < n_manifolds // 2, 1.0, -1.0)


def every_balanced_side(n_manifolds: int) -> np.ndarray:
    """All that `random_sides` can give, except that of two opposite rows one stands for both."""
    halves = [
        half for half in combinations(range(n_manifolds), n_manifolds // 2) if n_manifolds % 2 or 0 in half
    ]
    return np.array([[1.0 if each in half else -1.0 for each in range(n_manifolds)] for half in halves])


def _find_labels(
    labels: tuple[Hashable, ...], splits: dict[str, list[str]]
) -> tuple[tuple[str, ...], np.ndarray, str | None]:
    """The names of the splits that have two sides, their masks (splits, manifolds) and a note."""
    texts = [_as_text(label) for label in labels]
    masks, absent = {}, []
    for name, side in splits.items():
        masks[name] = np.zeros(len(labels), dtype=bool)
        for given in side:
            # The command gives text, and a file may hold the label 1 as 1.0.
            found = [
                text == given or (isinstance(label, Real) and label == _as_number(given))
                for label, text in zip(labels, texts, strict=True)
            ]
            masks[name] |= found
            if not any(found):
                absent.append(given)
    kept = {name: mask for name, mask in masks.items() if mask.any() and not mask.all()}
    notes = []
    if absent := list(dict.fromkeys(absent)):
        notes.append(f"The splits name labels that no point here has: {abridged(map(repr, absent))}.")
    if dropped := [name for name in masks if name not in kept]:
        notes.append(f"With every manifold on one side, nothing is split by {abridged(map(repr, dropped))}.")
    if not kept:
        raise InputError(f"{' '.join(notes)} The labels are {abridged(map(repr, texts))}.")
    return tuple(kept), np.array([*kept.values()]), " ".join(notes) or None


def _unstructured_dimensions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The critical dimension of so many points without structure on each side of a split.

    This is Gardner's result for biased patterns: the least of n₁ E(t − c)₊² + n₂ E(t + c)₊² over the bias c.
    Equal sides give half of the points.
    """
    signs, sizes, bias = np.array([[-1], [1]]), np.array([first, second]), np.zeros(len(first))
    for _ in range(40):  # Newton's method, on a convex function
        shifts = signs * bias
        shares = ndtr(shifts)
        means = shifts * shares + np.exp(-(shifts**2) / 2) / math.sqrt(2 * math.pi)
        bias = bias - (sizes * signs * means).sum(axis=0) / (sizes * shares).sum(axis=0)
    return (sizes * (shares + shifts * means)).sum(axis=0)


def _as_list(side: Any) -> Iterable[Any]:
    if isinstance(side, set | frozenset):
        return sorted(side, key=str)  # the same in every run, so that it can be resumed
    side = side.tolist() if hasattr(side, "tolist") else side
    return side if np.iterable(side) and not isinstance(side, str | bytes) else [side]


def _as_text(label: Any) -> str:
    return str(label.tolist() if hasattr(label, "tolist") else label)


def _as_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
