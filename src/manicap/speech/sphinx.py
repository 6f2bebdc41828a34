"""Align one English utterance with its transcript, by pocketsphinx."""

import math
import re
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np

from manicap.errors import needs_extra
from manicap.speech.corpus import Utterance
from manicap.speech.spans import Span
from manicap.speech.text import plain_word

_FRAME = 0.01  # seconds
_BEAMS = {"beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60}
# Choosing the nearest two Gaussians in every second frame doubles the speed, and words hardly move.
_QUICK = {"ds": 2, "topn": 2}
_LOG_BASE = 1.0001  # of pocketsphinx's scores
_REVERSED = "—"  # marks a word that is said backwards. No word of a plain text holds this
# A rough pronunciation is enough to carry the alignment across a word that the dictionary lacks.
_SOUNDS = {
    "ch": "CH",
    "sh": "SH",
    "th": "TH",
    "ph": "F",
    "ng": "NG",
    "ck": "K",
    "qu": "K W",
    "ee": "IY",
    "ea": "IY",
    "oo": "UW",
    "ou": "AW",
    "ai": "EY",
    "ay": "EY",
    "er": "ER",
    "a": "AE",
    "e": "EH",
    "i": "IH",
    "o": "AA",
    "u": "AH",
    "y": "IY",
    "c": "K",
    "h": "HH",
    "j": "JH",
    "q": "K",
    "x": "K S",
    **{letter: letter.upper() for letter in "bdfgklmnprstvwz"},
}


def _decoder(**settings: Any) -> Any:
    with needs_extra("speech"):
        from pocketsphinx import Decoder
    return Decoder(lm=None, bestpath=False, loglevel="FATAL", **_BEAMS, **settings)


@cache
def _dictionary() -> Any:
    return _decoder()


@lru_cache(maxsize=1 << 17)
def pronunciation(word: str) -> tuple[str, ...]:
    """The word's phones in the English dictionary; none if it is not there."""
    return tuple((_dictionary().lookup_word(word) or "").split())


def _decoder_for(words: list[str], **settings: Any) -> Any:
    """A new decoder that knows just these words. One that was used before would give slightly other times."""
    decoder = _decoder(dict=None, **settings)
    for word in dict.fromkeys(words):
        decoder.add_word(word, " ".join(_sounds(word)), False)
        # The dictionary lists further pronunciations as word(2), word(3) and so on.
        for variant in takewhile(pronunciation, (f"{word}({number})" for number in count(2))):
            decoder.add_word(variant, " ".join(pronunciation(variant)), False)
    return decoder


def find_times(utterance: Utterance, phones: bool) -> tuple[list[Span], list[Span]]:
    """Its words and, if `phones`, its phones; none if the audio does not fit the text."""
    samples, words = _samples(utterance), utterance.text.split()
    segments = [] if phones else _decode(_decoder_for(words, **_QUICK), samples, words)
    if not segments:
        segments = _decode(decoder := _decoder_for(words), samples, words)
    if not (segments and phones):
        spans = (_span(plain_word(s.word), s.start_frame, s.end_frame + 1 - s.start_frame) for s in segments)
        return [span for span in spans if span.label], []
    try:
        decoder.set_alignment()
        _listen(decoder, samples)
    except RuntimeError:
        return [], []
    timed_words, timed_phones = [], []
    for entry in decoder.get_alignment() or ():
        if word := plain_word(entry.name):
            timed_words.append(_span(word, entry.start, entry.duration))
            if pronunciation(word):  # phones that were guessed from the spelling are too rough to be labels
                timed_phones += [_span(phone.name, phone.start, phone.duration) for phone in entry]
    return timed_words, timed_phones


class Fit(NamedTuple):
    """How well audio fits its transcript, in pocketsphinx's score for each frame of the words.

    `score` is near -50 for clear English and -95 for other words, but it also falls with noise and with an
    unusual voice. `lead` is how far it exceeds that of the same sounds in reverse: about 0 for other words.
    """

    score: float
    lead: float


def fit_of_transcript(utterance: Utterance) -> Fit:
    samples, words = _samples(utterance), utterance.text.split()
    # Scores are relative to each frame's best state, so all states must be scored for two texts to compare.
    decoder = _decoder_for(words, **_QUICK, compallsen=True)
    forwards = _decode(decoder, samples, words)
    if not (spoken := [segment for segment in forwards if plain_word(segment.word)]):
        return Fit(-math.inf, 0.0)
    for word in dict.fromkeys(words):
        decoder.add_word(word + _REVERSED, " ".join(_sounds(word)[::-1]), False)
    backwards = _decode(decoder, samples, [word + _REVERSED for word in reversed(words)])
    n_frames = sum(segment.end_frame + 1 - segment.start_frame for segment in spoken)
    lead = (_score(forwards) - _score(backwards)) / n_frames if backwards else math.inf
    return Fit(_score(spoken) / n_frames, lead)


def _score(segments: list[Any]) -> float:
    return sum(math.log(max(segment.ascore, sys.float_info.min), _LOG_BASE) for segment in segments)


def _sounds(word: str) -> Sequence[str]:
    if known := pronunciation(word):
        return known
    letters = re.findall("|".join(_SOUNDS), re.sub(r"([^aeiou])\1", r"\1", word))
    return " ".join(_SOUNDS[letter] for letter in letters).split() or ["+SPN+"]


def _samples(utterance: Utterance) -> bytes:
    return (utterance.read().clip(-1, 1) * 32767).astype(np.int16).tobytes()


def _decode(decoder: Any, samples: bytes, words: list[str]) -> list[Any]:
    """The segments of these words and of the silences between; none if the audio does not fit them."""
    try:
        decoder.set_align_text(" ".join(words))
        _listen(decoder, samples)
    except RuntimeError:
        return []
    segments = list(decoder.seg() or ())
    n_found = sum(bool(plain_word(segment.word)) for segment in segments)
    return segments if n_found >= len(list(filter(plain_word, words))) else []


def _listen(decoder: Any, samples: bytes) -> None:
    decoder.reinit_feat()  # otherwise the estimate of the noise carries over from the last pass
    decoder.start_utt()
    decoder.process_raw(samples, full_utt=True)
    decoder.end_utt()


def _span(label: str, first_frame: int, n_frames: int) -> Span:
    return Span(label, round(first_frame * _FRAME, 2), round((first_frame + n_frames) * _FRAME, 2))
