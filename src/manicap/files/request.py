"""The options of `read`, and how the names in them find what is in a file."""

import re
import unicodedata
from fnmatch import fnmatchcase
from typing import NamedTuple

DEFAULT_LABELS = ("labels", "label")
SESSION_WORDS = {"animal", "monkey", "mouse", "participant", "patient", "rat"}
SESSION_WORDS |= {"sess", "session", "sub", "subj", "subject"}


class Request(NamedTuple):
    """See `read`."""

    labels: tuple[str, ...] = ()
    groups: str = ""
    layers: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    point_axis: int | None = None
    missing: str = "error"
    lone_rows: str = "error"
    decimal: str | None = None
    sessions: str = ""
    sessions_by: tuple[str, ...] = ()
    time: str = ""  # the name of the vector of times
    time_axis: int | None = None
    flatten: bool = False
    time_unit: str = ""
    window: float | None = None
    stride: float | None = None
    span: tuple[float, float] | None = None
    trials: str = ""
    align: str = ""
    area: str = ""
    only_labels: bool = False  # the file holds no points, so every column is text

    def is_label(self, name: str) -> bool:
        """Whether a column of this name was asked for, as labels, groups or sessions."""
        names = (*(self.labels or DEFAULT_LABELS), self.groups, *self.sessions_by)
        return bool(name) and folded(name) in map(folded, names)


def folded(name: str) -> str:
    """A name without the differences that its writer did not mean: case, width and outer spaces."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def words(name: str) -> set[str]:
    """The words of a name such as trial_no or sessionID."""
    return set(re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    """Only * and ? are wild, since brackets are common in names: "rate [Hz]"."""
    return any(fnmatchcase(folded(name), folded(pattern).replace("[", "[[]")) for pattern in patterns)


def natural_order(name: str) -> list[str | int]:
    """The sort key that puts layer2 before layer10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", folded(name)))]
