"""Pseudo-populations: the units of several sessions side by side, in trials that were paired at random."""

import zlib
from collections import Counter
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.files.request import natural_order

Condition = tuple[str, ...]  # a trial's value under each labelling, and then its group if there are groups


class Session(NamedTuple):
    name: str
    points: np.ndarray  # (trials, units)
    rows: np.ndarray  # the number of each trial in its file, from which some may have been dropped
    conditions: list[Condition]


def common_counts(sessions: list[list[Condition]]) -> dict[Condition, int]:
    """How many trials of each condition every session has."""
    counts = reduce(and_, map(Counter, sessions))
    complete = [condition for condition in counts if all(condition)]
    complete.sort(key=lambda condition: (list(map(natural_order, condition)), condition))
    return {condition: counts[condition] for condition in complete}


class PseudoPopulation(Manifolds):
    """Manifolds in which each point joins one trial of each session, all of one condition.

    No trial is in two points. `points` is one such pairing, and `redrawn` makes another.
    """

    def __init__(self, sessions: list[Session], label_at: int, has_groups: bool) -> None:
        """`label_at` is the place of this labelling in a condition."""
        counts = common_counts([session.conditions for session in sessions])
        if len({condition[label_at] for condition in counts}) < 2:
            raise InputError("Under two categories have trials in every session, so these cannot be pooled.")
        numbers = {condition: number for number, condition in enumerate(counts)}
        self._sessions, self._counts = sessions, np.array(list(counts.values()))
        # A condition that is not used gets the last number.
        self._codes = [
            np.array([numbers.get(key, len(numbers)) for key in each.conditions]) for each in sessions
        ]
        conditions = np.repeat(np.array(list(counts), object), self._counts, axis=0)
        groups = conditions[:, -1] if has_groups else None
        super().__init__(self._paired(0), conditions[:, label_at], groups=groups)

    def redrawn(self, rng: Seed) -> Manifolds:
        """The trials paired anew. One seed gives one pairing, in every window and layer."""
        return self.with_points(self._paired(rng))

    def _paired(self, rng: Seed) -> np.ndarray:
        seed, blocks = int(as_generator(rng).integers(2**63)), []
        places = np.concatenate([np.arange(count) for count in self._counts])
        for session, conditions in zip(self._sessions, self._codes, strict=True):
            # A trial's turn depends on its session and number alone, not on which others this layer has.
            generator = np.random.default_rng([seed, zlib.crc32(session.name.encode(errors="replace"))])
            order = np.lexsort((generator.random(session.rows.max() + 1)[session.rows], conditions))
            firsts = np.searchsorted(conditions[order], np.arange(len(self._counts)))
            blocks.append(session.points[order[np.repeat(firsts, self._counts) + places]])
        return np.hstack(blocks)
