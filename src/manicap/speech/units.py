"""The kinds of manifold: for each, the labelled moments that an utterance offers."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manicap.errors import needs_extra
from manicap.speech.corpus import Utterance
from manicap.speech.spans import NO_SPANS

Moments = tuple[Sequence[str], ArrayLike]  # labels, and the times of their centres
MOST_TAGGED = 20_000  # utterances; going through more adds minutes, and only very rare tags or phones
_LONGEST_PAUSE = 2.0  # seconds


def _words(utterance: Utterance) -> Moments:
    return utterance.words.labels, utterance.words.middles


def _phonemes(utterance: Utterance) -> Moments:
    return utterance.phones.labels, utterance.phones.middles


def _characters(utterance: Utterance) -> Moments:
    """No aligner times letters, so a word's letters are spread evenly over its phones, or else over it."""
    words, phones = utterance.words, utterance.phones
    spelled = list(map(_letters, words.labels))
    n_letters = np.fromiter(map(len, spelled), int, len(words))
    # Each word's parts are a run of rows of `times`.
    times = np.concatenate([phones.times, words.times])
    ends = phones.middles.searchsorted(words.times[:, 1], "right")
    firsts = phones.middles.searchsorted(words.times[:, 0])
    firsts[1:] = np.maximum(firsts[1:], ends[:-1])
    n_parts = np.maximum(ends - firsts, 1)
    firsts = np.where(ends > firsts, firsts, len(phones) + np.arange(len(words)))
    word = np.arange(len(words)).repeat(n_letters)
    index = np.arange(len(word)) - (n_letters.cumsum() - n_letters)[word]
    fraction, place = np.modf((index + 0.5) / n_letters[word] * n_parts[word])
    start, end = times.take(firsts[word] + place.astype(int), 0).T
    return "".join(spelled), start + fraction * (end - start)


def _letters(word: str) -> str:
    return word if word.isalpha() else "".join(filter(str.isalpha, word))


def _parts_of_speech(utterance: Utterance) -> Moments:
    """CLAWS5 tags. A contraction is two words to the tagger but one in time, so it is left out."""
    pieces = [list(filter(None, re.split(r"(n't|'\w+)$", word.label))) for word in utterance.words]
    tags = iter(_tagger().tag_sent([piece for word in pieces for piece in word], taglevel=0))
    labels, centers = [], []
    for word, parts in zip(utterance.words, pieces, strict=True):
        tag, *clitics = (next(tags) for _ in parts)
        if not clitics and tag != "UNC":
            labels.append(tag)
            centers.append(word.middle)
    return labels, centers


@cache
def _tagger() -> Any:
    with needs_extra("speech"):
        from HanTa import HanoverTagger
    # Given a bare name, HanTa would unpickle a file of that name in the working folder.
    return HanoverTagger.HanoverTagger(str(Path(HanoverTagger.__file__).with_name("morphmodel_en.pgz")))


def tier_moments(name: str, utterance: Utterance) -> Moments:
    spans = utterance.tiers.get(name, NO_SPANS)
    return spans.labels, spans.middles


def fits(centers: Any, durations: Any, window: float) -> Any:
    """Whether the window around each centre lies inside its utterance."""
    return (centers >= window / 2 - 1e-9) & (centers <= durations - window / 2 + 1e-9)


def stretches(utterance: Utterance, window: float) -> list[float]:
    """The centres of as many windows as fit side by side in the speech, without its silent ends.

    In a conversation a long pause is another speaker's turn, so no window spans one.
    """
    _, first, last = utterance.speech
    times = utterance.words.times
    (pauses,) = np.nonzero(times[1:, 0] - times[:-1, 1] > _LONGEST_PAUSE)
    turns = list(
        zip([first, *times[pauses + 1, 0].tolist()], [*times[pauses, 1].tolist(), last], strict=True)
    )
    if len(turns) == 1 and last - first < window:
        middle = min(max((first + last) / 2, window / 2), utterance.duration - window / 2)
        return [middle] if utterance.duration >= window - 1e-9 else []
    counts = [int((end - start) / window + 1e-9) for start, end in turns]
    return [
        start + (index + 0.5) * (end - start) / count
        for (start, end), count in zip(turns, counts, strict=True)
        for index in range(count)
    ]


UNITS: dict[str, Callable[[Utterance], Moments]] = {
    "word": _words,
    "phoneme": _phonemes,
    "character": _characters,
    "pos": _parts_of_speech,
}
NOUNS = {
    "word": "words",
    "speaker": "speakers",
    "phoneme": "phonemes",
    "character": "characters",
    "pos": "parts of speech",
}
