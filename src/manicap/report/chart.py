"""What a figure shows, as plain data. The page and the paper figures both draw these and decide nothing."""

import re
from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which stay apart for colour-blind readers, and a marker each for black and white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#000000")
MARKERS = ("circle", "square", "triangle-up", "triangle-down", "cross")
GREY = "#787f87"
VIRIDIS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
STAND_IN = "Mean-field value (not separable)"

Role = Literal["data", "control", "reference", "points"]

BAR_WIDTH = 0.34
_MOST_MARKERS = 30
_MOST_TICKS = 14
_LONGEST_LABEL = 22


@dataclass
class Series:
    """A solid line (`data`), a dashed one (`control`), a dotted one (`reference`) or loose `points`.

    `interval` is half the width of the 95% interval, and `arms` (2, n) how far it is drawn down and up:
    no measure lies below zero or above its `ceiling`. `stand_in` marks the points where mean-field
    capacity stands in for the exact one. `notes` name the points on hover. NaN leaves a gap.
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    color: str = COLORS[0]
    marker: str = MARKERS[0]
    role: Role = "data"
    interval: ArrayLike | None = None
    stand_in: ArrayLike | None = None
    notes: Sequence[str] | None = None
    ceiling: InitVar[float] = np.inf
    dense: bool = field(init=False)
    arms: np.ndarray | None = field(init=False, default=None)

    def __post_init__(self, ceiling: float) -> None:
        self.x, self.y = np.asarray(self.x, dtype=float), np.asarray(self.y, dtype=float)
        # Markers and error bars would hide a long line, so it gets a band instead.
        self.dense = np.size(self.x) > _MOST_MARKERS
        if self.dense and self.role == "points":  # which no band can join
            self.interval = None
        if self.interval is not None:
            self.arms = np.minimum(self.interval, np.maximum([self.y, ceiling - self.y], 0))


@dataclass
class Axis:
    """A numeric axis or, with `names`, one that has those names at 0, 1, 2, ..."""

    title: str
    names: Sequence[str] | None = None
    limits: tuple[float, float] | None = None
    from_zero: bool = False
    whole: bool = False
    ticks: list[int] = field(init=False, default_factory=list)
    labels: list[str] = field(init=False, default_factory=list)
    slanted: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        if self.names:
            n = len(self.names)
            self.limits = (-0.5, n - 0.5)
            # Names that cannot all be shown are only landmarks, and fewer read better.
            self.ticks = list(range(0, n, 1 if n <= _MOST_TICKS else -(-n // 9)))
            labels = short_names(self.names)
            self.labels = [labels[tick] for tick in self.ticks]
            self.slanted = len(self.ticks) * (max(map(len, self.labels)) + 1) > 38


@dataclass
class Lines:
    """A panel of series. With `bars`, each point tops a bar."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    bars: bool = False


@dataclass
class HeatMap:
    """A panel of `values` (a row per name of `y`, a column per entry of `steps`), coloured over `limits`."""

    title: str
    x: Axis
    y: Axis
    steps: np.ndarray
    values: np.ndarray
    limits: tuple[float, float]
    stand_in: np.ndarray | None = None
    edges: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        middles = (self.steps[1:] + self.steps[:-1]) / 2
        self.edges = np.r_[2 * self.steps[0] - middles[0], middles, 2 * self.steps[-1] - middles[-1]]


@dataclass
class Chart:
    """Panels that share a legend, which has the first series of each name.

    Where the page offers charts in a menu, it opens the first that is `featured`.
    """

    title: str
    panels: Sequence[Lines | HeatMap]
    caption: str = ""
    featured: bool = True
    legend: list[Series] = field(init=False)

    def __post_init__(self) -> None:
        drawn = [series for panel in self.panels if isinstance(panel, Lines) for series in panel.series]
        first: dict[str, Series] = {}
        for series in sorted(drawn, key=lambda series: ["control", "reference"].count(series.role)):
            first.setdefault(
                series.name, Series(series.name, [], [], series.color, series.marker, series.role)
            )
        self.legend = list(first.values())
        if any(np.any(part.stand_in) for part in [*drawn, *self.panels] if not isinstance(part, Lines)):
            self.legend.append(Series(STAND_IN, [], [], GREY, "diamond", "points"))


def shades(n: int) -> list[str]:
    """Colours for `n` ordered levels, from light to dark, leaving out the yellow that white paper hides."""
    stops = np.array([list(bytes.fromhex(color[1:])) for color in VIRIDIS])
    places = np.linspace(6.3, 0.6, n) if n > 1 else [2.0]
    channels = np.transpose([np.interp(places, range(len(stops)), channel) for channel in stops.T])
    return ["#" + bytes(color.round().astype(np.uint8)).hex() for color in channels]


def short_names(names: Sequence[str]) -> list[str]:
    """Module paths cut to fit an axis, keeping the block's number and the path's end. No two are alike."""
    if max(map(len, names)) <= _LONGEST_LABEL:
        return list(names)
    short = [_shorten(name) for name in names]
    if len(set(short)) < len(set(names)):
        return [f"{place}: {name}" for place, name in enumerate(short, start=1)]
    return short


def _shorten(name: str) -> str:
    parts = name.split(".")
    numbered = next((place for place, part in enumerate(parts) if part.isdigit()), 0)
    name = ".".join(parts[max(numbered - 1, 0) :])
    if len(name) <= _LONGEST_LABEL:
        return name
    head = ".".join(parts[numbered - 1 : numbered + 1]) if numbered else name[:8]
    head = head[-14:]
    tail = name[len(head) - _LONGEST_LABEL :]
    whole_words = re.search(r"[._ /](.{4,})", tail)
    return f"{head}…{whole_words[1] if whole_words else tail[1:]}"
