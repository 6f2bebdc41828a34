"""For each label, the clips that could stand for it, in the order in which they are to be taken."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, zip_longest
from typing import Any, TypeVar

import numpy as np

from manicap.speech.clips import SHORTEST_CLIP, Clip
from manicap.speech.corpus import Corpus, Utterance
from manicap.speech.units import MOST_TAGGED, UNITS, Moments, fits, stretches, tier_moments

Item = TypeVar("Item")
Pools = dict[str, Sequence[Clip]]


def _shuffled(items: Iterable[Item], generator: np.random.Generator) -> list[Item]:
    items = list(items)
    return [items[index] for index in generator.permutation(len(items)).tolist()]


def _in_turn(groups: Iterable[list[Item]], generator: np.random.Generator) -> Iterator[Item]:
    """One item from each group, in random order, then a second from each, and so on."""
    return (item for turn in zip_longest(*_shuffled(groups, generator)) for item in turn if item is not None)


def by_speaker(corpus: Corpus, window: float, n_points: int, generator: np.random.Generator) -> Pools:
    """Each speaker's clips, spread over as many utterances, or isolated words, as there are."""
    groups: dict[str, dict[str, list[Clip]]] = {speaker: defaultdict(list) for speaker in corpus.speakers}
    isolated = corpus.isolated
    for utterance in _shuffled(corpus.utterances, generator):
        if utterance.duration < SHORTEST_CLIP:
            continue
        centers = [utterance.speech.middle] if isolated else stretches(utterance, window)
        clips = [Clip(utterance.speaker, utterance, center) for center in _shuffled(centers, generator)]
        groups[utterance.speaker][utterance.text if isolated else utterance.id] += clips[:n_points]
    return {speaker: list(_in_turn(group.values(), generator)) for speaker, group in groups.items()}


def by_column(corpus: Corpus, name: str, n_points: int, generator: np.random.Generator) -> Pools:
    """For each value of a manifest's column, its utterances, the speakers taking turns."""
    groups: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for utterance in _shuffled(corpus.utterances, generator):
        label = utterance.columns.get(name)
        if label and utterance.duration >= SHORTEST_CLIP and len(groups[label][utterance.speaker]) < n_points:
            groups[label][utterance.speaker].append(Clip(label, utterance, utterance.duration / 2))
    return {label: list(_in_turn(groups[label].values(), generator)) for label in sorted(groups)}


def by_tier(corpus: Corpus, name: str, n_points: int, generator: np.random.Generator) -> Pools:
    """For each label of a tier, its intervals, the speakers taking turns."""
    return _by_moment(
        _shuffled(corpus.utterances, generator), partial(tier_moments, name), 0, n_points, generator
    )


def by_unit(
    corpus: Corpus, kind: str, window: float, per_speaker: int, generator: np.random.Generator
) -> Pools:
    """For each label, a random `per_speaker` clips from each speaker, the speakers taking turns."""
    utterances = _shuffled(corpus.utterances, generator)[: MOST_TAGGED if kind == "pos" else None]
    return _by_moment(utterances, UNITS[kind], window, per_speaker, generator) if utterances else {}


def _by_moment(
    utterances: list[Utterance],
    moments_of: Callable[[Utterance], Moments],
    window: float,
    per_speaker: int,
    generator: np.random.Generator,
) -> Pools:
    """A corpus has millions of moments, which stay in arrays. A group is a speaker's moments of a label."""
    names, labels, owners, centers = _moments(utterances, moments_of, generator)
    speakers = np.unique([utterance.speaker for utterance in utterances], return_inverse=True)[1]
    durations = np.array([utterance.duration for utterance in utterances])

    rows, groups, firsts = _grouped(labels * (speakers.max() + 1) + speakers[owners])
    places = _places(labels[rows[firsts]], rows[firsts], generator)
    usable = fits(centers, durations[owners], window)[rows]
    earlier = usable.cumsum() - usable
    turns = earlier - earlier[firsts][groups]
    (taken,) = np.nonzero(usable & (turns < per_speaker))
    rows = rows[taken][np.lexsort((places[groups[taken]], turns[taken], labels[rows[taken]]))]
    pools = np.split(rows, labels[rows].searchsorted(np.arange(1, len(names))))
    return {
        name: _Pool(name, pool, utterances, owners, centers) for name, pool in zip(names, pools, strict=False)
    }


def _moments(
    utterances: list[Utterance], moments_of: Callable[[Utterance], Moments], generator: np.random.Generator
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """The sorted labels; then for each moment its label's number, its utterance's number and its time.

    The moments of each utterance are shuffled.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    labels, centers = [], []
    for utterance in utterances:
        said, times = moments_of(utterance)
        order = generator.permutation(len(said))
        labels.append(np.fromiter(map(numbers.__getitem__, said), int, len(said))[order])
        centers.append(np.asarray(times, float)[order])
    names = sorted(numbers)
    ranks = np.argsort([numbers[name] for name in names])
    owners = np.arange(len(utterances)).repeat([len(each) for each in labels])
    return names, ranks[np.concatenate(labels)], owners, np.concatenate(centers)


def _grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stable order of the keys; in that order, each one's group, and where each group starts."""
    # NumPy sorts small types by radix, which is several times faster.
    rows = keys.astype(np.min_scalar_type(keys.max(initial=0))).argsort(kind="stable")
    starts = np.diff(keys[rows], prepend=-1) > 0
    return rows, starts.cumsum() - 1, np.flatnonzero(starts)


def _places(labels: np.ndarray, first_rows: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Each group's place in a random order of its label's groups."""
    sizes = np.bincount(labels)
    shuffles = [generator.permutation(size) for size in sizes.tolist()]
    order = np.concatenate([sizes[:0], *shuffles]) + (sizes.cumsum() - sizes).repeat(sizes)
    return np.lexsort((first_rows, labels))[order].argsort()


@dataclass(frozen=True, eq=False)
class _Pool(Sequence[Clip]):
    """A label's clips, each made only if it is taken."""

    label: str
    rows: np.ndarray
    utterances: list[Utterance]
    owners: np.ndarray
    centers: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        row = self.rows[index]
        return Clip(self.label, self.utterances[self.owners[row]], self.centers.item(row))
