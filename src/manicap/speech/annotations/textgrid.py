"""Praat TextGrids: word and phone tiers, perhaps for each speaker, or a tier of sentences a speaker."""

import re
from collections import defaultdict
from pathlib import Path

from praatio import textgrid
from praatio.utilities.errors import PraatioException

from manicap.errors import InputError
from manicap.speech.annotations.record import Annotation, timed
from manicap.speech.corpus import Span
from manicap.speech.text import plain_phone, plain_text, plain_word

# The Montreal Forced Aligner writes "words" or "SPEAKER - words"; WebMAUS writes "ORT-MAU" and "MAU".
_TIER = re.compile(
    r"(?:(?P<speaker>.+) - )?(?:(?P<words>words?|wrd|ort|ort-mau)|phon(?:es?|s|emes?)|phn|mau)", re.IGNORECASE
)


def read_textgrid(path: Path) -> list[Annotation]:
    tiers = _interval_tiers(path)
    words: dict[str, tuple[Span, ...]] = defaultdict(tuple)
    phones: dict[str, tuple[Span, ...]] = defaultdict(tuple)
    for name, spans in tiers.items():
        if match := _TIER.fullmatch(name):
            found, plain = (words, plain_word) if match["words"] else (phones, plain_phone)
            found.setdefault(match["speaker"] or "", timed(spans, plain))
    if words or phones:
        return [
            Annotation(path.stem, name, words=words[name], phones=phones[name]) for name in words | phones
        ]
    sentences = {name: timed(spans, plain_text) for name, spans in tiers.items()}
    if not all(any(" " in span.label for span in spans) for spans in sentences.values()):
        raise InputError(
            f"Cannot read {path}: its tiers are {', '.join(map(repr, tiers))}. "
            "Name the tier of words 'words', and the tier of phones 'phones'."
        )
    return [
        Annotation(path.stem, name * (len(tiers) > 1), sentences=spans) for name, spans in sentences.items()
    ]


def _interval_tiers(path: Path) -> dict[str, list[Span]]:
    try:
        grid = textgrid.openTextgrid(str(path), False, reportingMode="silence", duplicateNamesMode="rename")
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: it is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {str(error.strerror).lower()}.") from error
    # praatio meets a damaged file with whatever its slicing of the text happens to raise.
    except (PraatioException, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(
            f"Cannot read {path}: it is damaged, or not a TextGrid text file ({error})."
        ) from error
    tiers = {
        tier.name.strip('" '): [Span(label, start, end) for start, end, label in tier.entries]
        for tier in grid.tiers
        if isinstance(tier, textgrid.IntervalTier) and tier.entries
    }
    if not tiers:
        raise InputError(f"Cannot read {path}: it has no labelled intervals.")
    return tiers
