"""A balanced random sample of labelled things, taken in one pass before a model runs on any of them."""

import random
from collections import Counter
from collections.abc import Hashable
from typing import Any

from manicap.errors import InputError, check_count


class Sample:
    """At most `n_manifolds` of the labels that are offered `n_points` times, and so many items of each.

    It holds `n_points` items a label, however many are offered (reservoir sampling). None sets no limit.
    With `repeats`, it keeps enough items for so many samples, as far as a label has them.
    """

    def __init__(self, n_manifolds: int | None, n_points: int | None, seed: int, *, repeats: int = 1) -> None:
        self._n_manifolds = None if n_manifolds is None else check_count("n_manifolds", n_manifolds, least=2)
        self._n_points = None if n_points is None else check_count("n_points", n_points)
        self._room = self._n_points and self._n_points * repeats
        self._random = random.Random(seed)
        self._counts: Counter[Hashable] = Counter()
        self._held: dict[Hashable, list[tuple[int, Any]]] = {}
        self._n_offered = 0

    def offer(self, label: Hashable, item: Any) -> None:
        self._counts[label] += 1
        self._n_offered += 1
        held = self._held.setdefault(label, [])
        if self._room is None or len(held) < self._room:
            held.append((self._n_offered, item))
        elif (place := self._random.randrange(self._counts[label])) < self._room:
            held[place] = (self._n_offered, item)

    def chosen(self, what: str) -> list[tuple[Any, Any]]:
        """Labels and their items, in the order offered. `what` names the labels in an error."""
        least = self._n_points or 1
        labels = [label for label, count in self._counts.items() if count >= least]
        if len(labels) < 2:
            commonest = ", ".join(f"{label!r} has {count:,}" for label, count in self._counts.most_common(3))
            advice = "Ask for fewer points (n_points, --n-points)." * (len(self._counts) > 1)
            raise InputError(
                f"Two manifolds are needed, but {len(labels)} of the {len(self._counts):,} {what} have "
                f"{least} or more points ({commonest or 'every label is missing'}). {advice}".strip()
            )
        labels = self._random.sample(labels, min(len(labels), self._n_manifolds or len(labels)))
        items = {order: (label, item) for label in labels for order, item in self._held[label]}
        return [items[order] for order in sorted(items)]
