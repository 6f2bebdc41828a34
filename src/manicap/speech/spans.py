"""Timed words and phones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Span(NamedTuple):
    """A word, a phone or another label, timed in seconds from the start of its utterance.

    Examples
    --------
    >>> mc.speech.Span("water", 1.5, 2.5).middle
    2.0
    """

    label: str
    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class Spans(Sequence[Span]):
    """Like a tuple of `Span`, but kept as `labels` and (n, 2) `times`, since a corpus has millions."""

    __slots__ = ("labels", "times")

    def __init__(self, labels: Iterable[str], times: ArrayLike) -> None:
        self.labels = tuple(labels)
        self.times = np.asarray(times, float).reshape(-1, 2)

    @staticmethod
    def of(spans: Iterable[Sequence[Any]]) -> "Spans":
        """From (label, start, end) triples."""
        spans = list(spans)
        return Spans((span[0] for span in spans), [span[1:] for span in spans])

    @property
    def middles(self) -> np.ndarray:
        return (self.times[:, 0] + self.times[:, 1]) / 2

    @property
    def end(self) -> float:
        """The latest time; 0 if there are none."""
        return float(self.times.max()) if self.labels else 0.0

    def tidied(self, plain: Callable[[str], str]) -> "Spans":
        """In order of time and in `plain` spelling, without the silences."""
        labels = list(map(plain, self.labels))
        spoken = Spans(filter(None, labels), self.times.compress(np.fromiter(labels, bool, len(labels)), 0))
        starts = spoken.times[:, 0]
        return (
            spoken if (starts[:-1] <= starts[1:]).all() else Spans.of(sorted(spoken, key=lambda s: s.start))
        )

    @property
    def overlaps(self) -> bool:
        """Whether any starts before the last one has ended."""
        return bool((self.times[1:, 0] < self.times[:-1, 1] - 1e-6).any())

    def joined(self, other: "Spans") -> "Spans":
        """These and the others, in order of time."""
        return Spans.of(sorted([*self, *other], key=lambda span: span.start))

    def within(self, offset: float, duration: float) -> "Spans":
        """Those whose middles lie in this stretch, timed from its start."""
        if not self.labels or (offset == 0 <= self.times.item(0) and self.end <= duration):
            return self
        shifted = Spans(self.labels, self.times - offset)
        inside = (shifted.middles >= 0) & (shifted.middles <= duration)
        return Spans(compress(self.labels, inside.tolist()), shifted.times[inside])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Spans(self.labels[index], self.times[index])
        return Span(self.labels[index], *self.times[index].tolist())

    def __iter__(self) -> Iterator[Span]:
        return map(Span, self.labels, *self.times.T.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spans | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"Spans{tuple(self)}"


NO_SPANS = Spans((), ())
