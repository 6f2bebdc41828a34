"""Praat TextGrids: words and phones, perhaps for each speaker; or sentences; and tiers of any other label."""

import re
from collections import defaultdict
from pathlib import Path

from manicap.speech.annotations.praat import read_tiers
from manicap.speech.annotations.record import Annotation
from manicap.speech.files import unreadable
from manicap.speech.spans import NO_SPANS, Spans
from manicap.speech.text import plain_label, plain_name, plain_phone, plain_text, plain_word

# The Montreal Forced Aligner writes "words" or "SPEAKER - words", and ELAN "words@SPEAKER".
_TIER = re.compile(r"(?:(?P<before>.+) - )?(?P<name>.*?)(?:@(?P<after>.+))?", re.DOTALL)
_ROLES = {
    **dict.fromkeys(("word", "words", "wrd", "ort", "ort_mau"), "words"),  # ORT and MAU are WebMAUS's
    **dict.fromkeys(("phon", "phons", "phone", "phones", "phoneme", "phonemes", "phn", "mau"), "phones"),
}
_SPELLINGS = {"words": plain_word, "phones": plain_phone}


def read_textgrid(path: Path) -> list[Annotation]:
    tiers = [
        (name.strip('" '), spans) for name, spans in read_tiers(path) if any(map(str.strip, spans.labels))
    ]
    if not tiers:
        raise unreadable(path, "it has no labelled intervals")
    by_speaker = _by_speaker(path, tiers)
    common = {name: spans for name, spans in by_speaker.get("", {}).items() if name not in _SPELLINGS}
    timed = [
        Annotation(
            path.stem,
            speaker,
            words=found.get("words", NO_SPANS),
            phones=found.get("phones", NO_SPANS),
            tiers=common | {name: spans for name, spans in found.items() if name not in _SPELLINGS},
        )
        for speaker, found in by_speaker.items()
        if found.keys() & _SPELLINGS
    ]
    if timed:
        return timed
    if not (sentences := _sentence_tiers(tiers)):
        return [Annotation(path.stem, speaker, tiers=found) for speaker, found in by_speaker.items()]
    return [
        Annotation(
            path.stem, name * (len(sentences) > 1), sentences=spans, tiers=common | by_speaker.get(name, {})
        )
        for name, spans in sentences.items()
    ]


def _by_speaker(path: Path, tiers: list[tuple[str, Spans]]) -> dict[str, dict[str, Spans]]:
    """Each speaker's tiers by their plain names, with "words" and "phones" for those, however named."""
    found: dict[str, dict[str, Spans]] = defaultdict(dict)
    for title, spans in tiers:
        match = _TIER.fullmatch(title)
        assert match, "every part of the pattern is optional"
        own, name = found[match["before"] or match["after"] or ""], plain_name(match["name"])
        spans = spans.tidied(_SPELLINGS.get(_ROLES.get(name, ""), plain_label))
        if name in own and own[name] != spans:
            spans = own[name].joined(spans)
            if spans.overlaps:
                raise unreadable(
                    path,
                    f"two of its tiers are named {title!r}, and they overlap. If they are two speakers', "
                    f"name them 'SPEAKER - {title}'. Otherwise rename one",
                )
        own[name] = spans
    for own in found.values():
        for role in _SPELLINGS:
            # Further tiers of words, such as ORT beside ORT-MAU, stay as tiers under their own names.
            if names := sorted((name for name in own if _ROLES.get(name) == role), key=role.__ne__):
                own[role] = own.pop(names[0])
    return found


def _sentence_tiers(tiers: list[tuple[str, Spans]]) -> dict[str, Spans]:
    """The tiers that transcribe a speaker. Beside tiers of one-word labels, two words are a label too."""
    texts = [(name, spans.tidied(plain_text)) for name, spans in tiers]
    lengths = [max((len(label.split()) for label in spans.labels), default=0) for _, spans in texts]
    fewest = 2 if min(lengths) >= 2 else 3
    sentences: dict[str, Spans] = {}
    for (name, spans), length in zip(texts, lengths, strict=True):
        if length >= fewest and sentences.get(name) != spans:
            sentences[name] = sentences.get(name, NO_SPANS).joined(spans)
    return sentences
