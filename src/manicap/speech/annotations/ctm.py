"""NIST CTM: lines of RECORDING CHANNEL START DURATION LABEL [CONFIDENCE]."""

import math
import re
from collections import defaultdict
from pathlib import Path

from manicap.speech.annotations.record import Annotation
from manicap.speech.files import bad_line, read_some_lines
from manicap.speech.spans import NO_SPANS, Spans
from manicap.speech.text import plain_phone, plain_word

_COLUMNS = "RECORDING CHANNEL START DURATION LABEL [CONFIDENCE], each without spaces"
_CONFIDENCE = re.compile(r"[-+.,\deE]*\d|<?NA>?|nan|None|-|;;.*", re.IGNORECASE)
# phones.ctm and alignedPhones.ctm, but not telephone.ctm.
_PHONES = re.compile(r"(?i:(?<![a-z])(mono|tri)?phon)|Phon")


def read_ctm(path: Path) -> list[Annotation]:
    """The format does not say what its labels are: they are phones if the file or its folder is so named."""
    entries: dict[tuple[str, str], tuple[list[str], list[float]]] = defaultdict(lambda: ([], []))
    for number, line in read_some_lines(path):
        if line.lstrip().startswith((";;", "#")):
            continue
        try:
            recording, channel, first, duration, label, *others = line.split()
            start = float(first.replace(",", "."))
            end = start + float(duration.replace(",", "."))
        except ValueError as error:
            raise bad_line(path, number, line, _COLUMNS) from error
        # A space in a name or a label moves a word into the column of confidences.
        if not 0 <= start <= end < math.inf or (others and not _CONFIDENCE.fullmatch(others[0])):
            raise bad_line(path, number, line, _COLUMNS)
        labels, times = entries[recording, channel]
        labels.append(label)
        times += start, end
    are_phones = _PHONES.search(path.name) or re.fullmatch("phon(eme|e)s?", path.parent.name.lower())
    return [
        Annotation(
            recording,
            channel=channel,
            words=NO_SPANS if are_phones else Spans(*columns).tidied(plain_word),
            phones=Spans(*columns).tidied(plain_phone) if are_phones else NO_SPANS,
        )
        for (recording, channel), columns in entries.items()
    ]
