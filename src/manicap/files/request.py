"""The options of `read`, and how the names in them find what is in a file."""

import re
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase

DEFAULT_LABELS = ("labels", "label")
MISSING = ("error", "drop-rows", "drop-features")


@dataclass(frozen=True)
class Request:
    labels: tuple[str, ...] = ()
    groups: str = ""
    layers: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    point_axis: int | None = None
    missing: str = "error"
    decimal: str | None = None
    only_labels: bool = False  # the file holds no points, so every column is text

    def is_label(self, name: str) -> bool:
        names = (*(self.labels or DEFAULT_LABELS), *filter(None, [self.groups]))
        return folded(name) in map(folded, names)


def folded(name: str) -> str:
    """A name without the differences that its writer did not mean: case, width and outer spaces."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    """Only * and ? are wild, since brackets are common in names: "rate [Hz]"."""
    return any(fnmatchcase(folded(name), folded(pattern).replace("[", "[[]")) for pattern in patterns)


def natural_order(name: str) -> list[str | int]:
    """The sort key that puts layer2 before layer10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", folded(name)))]
