"""NIST CTM: lines of RECORDING CHANNEL START DURATION LABEL [CONFIDENCE]."""

from collections import Counter, defaultdict
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.annotations.record import Annotation, timed
from manicap.speech.corpus import Span
from manicap.speech.text import plain_phone, plain_word, read_lines


def read_ctm(path: Path) -> list[Annotation]:
    """The format does not say what its labels are: they are phones if the file's name has "phon" in it."""
    entries = defaultdict(list)
    for number, line in read_lines(path):
        if line.lstrip().startswith((";;", "#")):
            continue
        try:
            recording, channel, start, duration, label, *_ = line.split()
            span = Span(label, float(start), float(start) + float(duration))
        except ValueError:
            span = None
        if span is None or not 0 <= span.start <= span.end:
            raise InputError(
                f"Cannot read {path}: line {number} is {line[:60]!r}, "
                "not RECORDING CHANNEL START DURATION LABEL."
            )
        entries[recording, channel].append(span)
    n_channels = Counter(recording for recording, _ in entries)
    are_phones = "phon" in path.name.lower()
    return [
        Annotation(
            recording,
            speaker=f"{recording}-{channel}" if n_channels[recording] > 1 else "",
            words=() if are_phones else timed(spans, plain_word),
            phones=timed(spans, plain_phone) if are_phones else (),
        )
        for (recording, channel), spans in entries.items()
    ]
