"""Which columns of a manifest give a row's stretch of its file, and in which unit."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from manicap.errors import InputError
from manicap.speech.files import unreadable
from manicap.speech.readers.tables import Row, Table

_NAMES = {
    "start": "start|begin|beginning|beg|onset|from|tmin|xmin",
    "end": "end|stop|finish|to|tmax|xmax",
    "duration": "duration|dur|length",
    "offset": "offset",
}
_UNITS = {
    "seconds": "|s|sec|secs|seconds?|ssmsec|(hh)?mmss(ms)?",  # the last two are ELAN's
    "milliseconds": "ms|msecs?|millis|milliseconds?",
    "samples": "samples?",
}
# What is left of a name such as "Word start time (s)" once all but its letters are gone.
_PATTERN = r"(?:word|segment|seg|clip|utterance|utt|audio|speech|time|t)?(?:{})(?:time)?(?:in)?(.*)"
_UNCLEAR_UNITS = "frames?|min|mins|minutes?|h|hours?|cs|us|ns|ticks?|idx|index|pos|position"
_SPEECHBRAIN = {"ID", "duration", "wav", "start", "stop"}
HOW_TO_NAME_UNITS = "Give the unit in the names of the columns: start_s, start_ms or start_sample"


class Column(NamedTuple):
    name: str
    unit: str

    def seconds(self, row: Row, rate: int) -> float | None:
        """The row's time in a file of this sampling rate, or None if its cell is blank."""
        if not (text := unicodedata.normalize("NFKC", row.get(self.name, ""))):
            return None
        try:
            if self.unit == "seconds":  # perhaps with a decimal comma, or as 1:02.5
                value = 0.0
                for part in text.replace(",", ".").split(":", 2):
                    value = 60 * value + float(part)
            else:
                value = float(text) / (rate if self.unit == "samples" else 1000)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"its {self.name} is {row[self.name]!r}, not a number of {self.unit}")
        return value


@dataclass(frozen=True)
class TimeColumns:
    """At most one of `end` and `duration` is given."""

    start: Column | None = None
    end: Column | None = None
    duration: Column | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in (self.start, self.end, self.duration) if column]

    def stretch(self, row: Row, rate: int, file_seconds: float) -> tuple[float, float]:
        """The row's start and end in seconds. Without times, it is the whole file."""
        start, end, duration = (c and c.seconds(row, rate) for c in (self.start, self.end, self.duration))
        # Only NeMo's offset may be left out. Another start that is blank beside an end has been lost.
        if start is None and self.start and self.start.name != "offset" and (end or duration):
            raise InputError(f"its {self.start.name} is blank")
        start = start or 0.0
        if isinstance(duration, float):
            return start, start + duration
        return start, end if isinstance(end, float) else file_seconds


def find_time_columns(table: Table) -> TimeColumns:
    found = {role: column for role in _NAMES if (column := _find(table, role))}
    # After an onset, the offset is where a sound ends. Otherwise it is how far into the file it starts.
    if offset := found.pop("offset", None):
        found.setdefault("end" if "start" in found else "start", offset)
    # By itself a duration only describes the file, except to NeMo, which reads so much of it.
    if "end" in found or ("start" not in found and table.roles.get("audio") != "audio_filepath"):
        found.pop("duration", None)
    if _SPEECHBRAIN.issubset(table.header) and all(
        row.get(name, "").isdigit() for row in table.rows.values() for name in ("start", "stop")
    ):
        found = {role: column._replace(unit="samples") for role, column in found.items()}
    return TimeColumns(**found)


def _find(table: Table, role: str) -> Column | None:
    matches = []
    for name in table.header:
        match = re.fullmatch(_PATTERN.format(_NAMES[role]), "".join(filter(str.isalpha, name.lower())))
        cells = "".join(row.get(name, "") for row in table.rows.values()) if match else ""
        # Text without a digit is a label, as the onset of a syllable is.
        if not match or (cells and not re.search(r"\d", cells)):
            continue
        if units := [unit for unit, spellings in _UNITS.items() if re.fullmatch(spellings, match[1])]:
            matches.append(Column(name, units[0]))
        elif role != "duration" and re.fullmatch(_UNCLEAR_UNITS, match[1]):
            raise unreadable(table.path, f"the unit of its column {name!r} is unclear. {HOW_TO_NAME_UNITS}")
    # The same time in two units is no conflict.
    if len(matches) > len({column.unit for column in matches}) and role != "duration":
        raise unreadable(
            table.path,
            f"both {matches[0].name!r} and {matches[1].name!r} could be the {role} of a row. Rename one",
        )
    return matches[0] if matches else None
