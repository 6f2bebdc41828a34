"""Align only the utterances that a set of manifolds needs.

Transcripts already say who says what, which is enough to choose the labels. Only whether a word lies far
enough from the ends of its utterance waits for its times. So utterances are aligned in rounds, each making
up what the last one fell short by. The choice never depends on what the cache holds.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from manicap.speech.alignment import Aligner
from manicap.speech.corpus import Corpus, Utterance
from manicap.speech.spans import NO_SPANS, Spans
from manicap.speech.sphinx import pronunciation
from manicap.speech.units import MOST_TAGGED, UNITS, fits

#: From the clips that each label has, the clips a manifold and the labels to take.
Chooser = Callable[[dict[str, int]], tuple[int, list[str]]]
Offer = Counter[str]  # the clips of each label that one utterance has

# Clips from one utterance overlap, so a set that came from a few would be more alike than the corpus is.
_MOST_CLIPS_AN_UTTERANCE = 4


def align_for_clips(
    corpus: Corpus,
    kind: str,
    choose: Chooser,
    *,
    window: float,
    per_speaker: int,
    generator: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Corpus, dict[str, int]]:
    """The aligned part of the corpus, which has the clips that `choose` wants; and each label's clips in all.

    The counts take every mention in an utterance that was not aligned for a clip.
    """
    phones = kind in ("phoneme", "character")
    aligner = Aligner(corpus, phones=phones, n_jobs=n_jobs)
    order = generator.permutation(len(aligner.candidates))[: None if kind == "word" else MOST_TAGGED]
    utterances = [aligner.candidates[index] for index in order.tolist()]
    possible, likely = [], []
    for utterance in utterances:
        mentioned, inside = _offers(_with_guessed_times(utterance, phones), kind, window)
        possible.append(mentioned if utterance.duration >= window else Offer())
        likely.append(inside)
    aligned: dict[int, Utterance] = {}
    while True:
        counts = _Supply(utterances, possible, range(len(utterances)), per_speaker).counts()
        size, labels = choose(counts)
        supply = _Supply(utterances, possible, aligned, per_speaker)
        wanted = Counter(dict.fromkeys(labels, size)) - Counter(supply.counts())
        waiting = [index for index in range(len(utterances)) if index not in aligned]
        batch = supply.cover(wanted, likely, waiting) or supply.cover(wanted, possible, waiting)
        if not batch:
            return replace(corpus, utterances=tuple(aligned.values())), counts
        for index, utterance in zip(batch, aligner.align([utterances[i] for i in batch]), strict=True):
            aligned[index] = utterance
            possible[index] = _offers(utterance, kind, window)[1]


def _with_guessed_times(utterance: Utterance, phones: bool) -> Utterance:
    """The words spread over the utterance by their lengths, and likewise their phones."""

    def spread(labels: list[str], lengths: Iterable[int]) -> Spans:
        edges = np.cumsum([0, *lengths], dtype=float)
        edges *= utterance.duration / max(1.0, edges[-1])
        return Spans(labels, np.stack([edges[:-1], edges[1:]], axis=1))

    words = utterance.text.split()
    sounds = [phone for word in words for phone in pronunciation(word)] if phones else []
    return replace(
        utterance,
        words=spread(words, (len(word) + 1 for word in words)),
        phones=spread(sounds, [1] * len(sounds)) if sounds else NO_SPANS,
    )


def _offers(utterance: Utterance, kind: str, window: float) -> tuple[Offer, Offer]:
    """All the labels in an utterance, and those whose window lies inside it."""
    labels, centers = UNITS[kind](utterance)
    inside = fits(np.asarray(centers, float), utterance.duration, window).tolist()
    return Offer(labels), Offer(label for label, kept in zip(labels, inside, strict=True) if kept)


class _Supply:
    """The clips that some utterances give, when a speaker may give `per_speaker` of each label."""

    def __init__(
        self, utterances: list[Utterance], offers: list[Offer], taken: Iterable[int], per_speaker: int
    ) -> None:
        self._utterances, self._per_speaker = utterances, per_speaker
        self._by_speaker: dict[str, Offer] = defaultdict(Offer)
        self._readings = Counter[str]()  # how often each sentence has been taken
        for index in taken:
            self._readings[utterances[index].text] += 1
            self._by_speaker[utterances[index].speaker].update(offers[index])

    def counts(self) -> dict[str, int]:
        """The clips of each label, in the order of the labels."""
        totals = Offer()
        for offer in self._by_speaker.values():
            for label, count in offer.items():
                totals[label] += min(count, self._per_speaker)
        return dict(sorted(totals.items()))

    def cover(self, wanted: Offer, offers: list[Offer], waiting: list[int]) -> list[int]:
        """Utterances that add the `wanted` clips: next is always that which adds most for its length."""
        wanted, batch = wanted.copy(), []

        def added(index: int) -> list[str]:
            given = self._by_speaker[self._utterances[index].speaker]
            labels = [label for label in offers[index] if wanted[label] and given[label] < self._per_speaker]
            return sorted(labels, key=lambda label: -wanted[label])[:_MOST_CLIPS_AN_UTTERANCE]

        def cost(index: int) -> float:
            """Seconds a clip, but a sentence, or a speaker's label, that was taken before waits for others.

            Where many speakers read the same sentences, the cheapest would else be a word's only context.
            """
            utterance = self._utterances[index]
            given = self._by_speaker[utterance.speaker]
            worth = sum(1 / (1 + given[label]) ** 4 for label in added(index))
            return utterance.duration * (1 + self._readings[utterance.text]) ** 4 / worth if worth else np.inf

        # A cost can only rise as others are taken, so it is renewed only when it comes to the top.
        queue = [(seconds, index) for index in waiting if (seconds := cost(index)) < np.inf]
        heapq.heapify(queue)
        while queue and wanted.total():
            former, index = heapq.heappop(queue)
            if (seconds := cost(index)) == former:
                batch.append(index)
                self._readings[self._utterances[index].text] += 1
                labels = added(index)
                wanted.subtract(labels)
                self._by_speaker[self._utterances[index].speaker].update(labels)
            elif seconds < np.inf:
                heapq.heappush(queue, (seconds, index))
        return batch
