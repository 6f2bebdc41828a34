"""Align one English utterance with its transcript, by pocketsphinx."""

import re
from functools import cache
from typing import Any

import numpy as np

from manicap.errors import needs_extra
from manicap.speech.corpus import Utterance
from manicap.speech.spans import Span
from manicap.speech.text import plain_word

_FRAME = 0.01  # seconds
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


@cache
def _decoder() -> tuple[Any, set[str]]:
    """This process's decoder, and the words whose pronunciations it was told."""
    with needs_extra("speech"):
        from pocketsphinx import Decoder
    return Decoder(lm=None, bestpath=False, beam=1e-80, pbeam=1e-80, wbeam=1e-60, loglevel="FATAL"), set()


def in_dictionary(word: str) -> bool:
    decoder, guessed = _decoder()
    return word not in guessed and decoder.lookup_word(word) is not None


def find_times(utterance: Utterance) -> tuple[list[Span], list[Span]]:
    """Its words and its phones; none if the audio does not fit the text."""
    decoder, guessed = _decoder()
    for word in utterance.text.split():
        if decoder.lookup_word(word) is None:
            letters = re.findall("|".join(_SOUNDS), re.sub(r"([^aeiou])\1", r"\1", word))
            decoder.add_word(word, " ".join(_SOUNDS[letter] for letter in letters) or "+SPN+", False)
            guessed.add(word)
    words, phones = [], []
    for entry in _decode(decoder, utterance):
        if word := plain_word(entry.name):
            words.append(_span(word, entry))
            phones += [_span(phone.name, phone) for phone in entry if word not in guessed]
    complete = len(words) >= len(list(filter(plain_word, utterance.text.split())))
    return (words, phones) if complete else ([], [])


def _decode(decoder: Any, utterance: Utterance) -> Any:
    """The aligned words, each holding its phones; none if the audio does not fit the text."""
    samples = (utterance.read().clip(-1, 1) * 32767).astype(np.int16).tobytes()

    def listen() -> None:
        # Otherwise the noise estimate carries over, and times depend on what was aligned before.
        decoder.reinit_feat()
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    try:
        decoder.set_align_text(utterance.text)
        listen()
        decoder.set_alignment()
        listen()
    except RuntimeError:
        return ()
    return decoder.get_alignment() or ()


def _span(label: str, entry: Any) -> Span:
    return Span(label, round(entry.start * _FRAME, 2), round((entry.start + entry.duration) * _FRAME, 2))
