"""Praat TextGrids: word and phone tiers, perhaps for each speaker, or a tier of sentences a speaker."""

import re
from pathlib import Path

from manicap.speech.annotations.praat import read_interval_tiers
from manicap.speech.annotations.record import Annotation
from manicap.speech.files import unreadable
from manicap.speech.spans import NO_SPANS, Spans
from manicap.speech.text import plain_phone, plain_text, plain_word
from manicap.wording import abridged

# The Montreal Forced Aligner writes "words" or "SPEAKER - words", ELAN "words@SPEAKER", and WebMAUS
# "ORT-MAU" and "MAU".
_TIER = re.compile(
    r"(?:(?P<before>.+) - )?(?:(?P<words>words?|wrd|ort|ort-mau)|phon(?:es?|s|emes?)|phn|mau)"
    r"(?:@(?P<after>.+))?",
    re.IGNORECASE,
)


def read_textgrid(path: Path) -> list[Annotation]:
    tiers = [(name.strip('" '), spans) for name, spans in read_interval_tiers(path)]
    tiers = [(name, spans) for name, spans in tiers if any(map(str.strip, spans.labels))]
    if not tiers:
        raise unreadable(path, "it has no labelled intervals")
    words: dict[str, Spans] = {}
    phones: dict[str, Spans] = {}
    for name, spans in tiers:
        if match := _TIER.fullmatch(name):
            found, plain = (words, plain_word) if match["words"] else (phones, plain_phone)
            found.setdefault(match["before"] or match["after"] or "", spans.tidied(plain))
    if words or phones:
        return [
            Annotation(path.stem, name, "", words.get(name, NO_SPANS), phones.get(name, NO_SPANS))
            for name in words | phones
        ]
    sentences = [(name, spans.tidied(plain_text)) for name, spans in tiers]
    if not all(any(" " in label for label in spans.labels) for _, spans in sentences):
        raise unreadable(
            path,
            f"its tiers are {abridged(repr(name) for name, _ in tiers)}. "
            "Name the tier of words 'words', and the tier of phones 'phones'",
        )
    return [Annotation(path.stem, name * (len(tiers) > 1), sentences=spans) for name, spans in sentences]
