"""The kinds of manifold: for each, the labelled moments that an utterance offers."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from manicap.errors import needs_extra
from manicap.speech.corpus import Utterance

Moments = Iterator[tuple[str, float]]  # a label, and the time of its centre


def _words(utterance: Utterance) -> Moments:
    return ((word.label, word.middle) for word in utterance.words)


def _phonemes(utterance: Utterance) -> Moments:
    return ((phone.label, phone.middle) for phone in utterance.phones)


def _characters(utterance: Utterance) -> Moments:
    """No aligner times letters, so a word's letters are spread evenly over its phones, or else over it."""
    phones = list(utterance.phones)[::-1]
    for word in utterance.words:
        parts = []
        while phones and phones[-1].middle <= word.end:
            phone = phones.pop()
            parts += [phone] * (phone.middle >= word.start)
        parts = parts or [word]
        letters = list(filter(str.isalpha, word.label))
        for index, letter in enumerate(letters):
            place, fraction = divmod((index + 0.5) / len(letters) * len(parts), 1)
            part = parts[int(place)]
            yield letter, part.start + fraction * (part.end - part.start)


def _parts_of_speech(utterance: Utterance) -> Moments:
    """CLAWS5 tags. A contraction is two words to the tagger but one in time, so it is left out."""
    pieces = [list(filter(None, re.split(r"(n't|'\w+)$", word.label))) for word in utterance.words]
    tags = iter(_tagger().tag_sent([piece for word in pieces for piece in word], taglevel=0))
    for word, parts in zip(utterance.words, pieces, strict=True):
        tag, *clitics = (next(tags) for _ in parts)
        if not clitics and tag != "UNC":
            yield tag, word.middle


@cache
def _tagger() -> Any:
    with needs_extra("speech"):
        from HanTa import HanoverTagger
    # Given a bare name, HanTa would unpickle a file of that name in the working folder.
    return HanoverTagger.HanoverTagger(str(Path(HanoverTagger.__file__).with_name("morphmodel_en.pgz")))


def stretches(utterance: Utterance, window: float) -> list[float]:
    """The centres of as many windows as fit side by side in the speech, without its silent ends."""
    _, start, end = utterance.speech
    if end - start < window:
        start, end = 0.0, utterance.duration
    count = int((end - start) / window + 1e-9)
    return [start + (index + 0.5) * (end - start) / count for index in range(count)]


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
