"""What a figure shows, as plain data. The page and the paper figures both draw these and decide nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which stay apart for colour-blind readers, and a marker each for black and white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#000000")
MARKERS = ("circle", "square", "triangle-up", "triangle-down", "cross")
GREY = "#787f87"
INK = "#222222"
VIRIDIS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
INCOMPLETE = "Hollow: mean of the measurable parts only"

Role = Literal["data", "control", "reference", "points", "band"]

BAR_WIDTH = 0.34
_MOST_MARKERS = 30
_MOST_TICKS = 14
_LONGEST_LABEL = 22


@dataclass
class Look:
    """How a series is drawn. Lengths are in points, and one of zero leaves that part out."""

    line_width: float
    dashes: tuple[float, ...]
    marker_size: float
    bar_opacity: float
    on_top: bool
    band_opacity: float = 0.18


_LOOKS: dict[Role, Look] = {
    "data": Look(1.4, (), 4.5, 0.5, True),
    "points": Look(0, (), 4.5, 0.5, True),
    "control": Look(1.0, (4, 2), 3, 0.2, False, band_opacity=0.12),
    "reference": Look(1.0, (1, 1.6), 0, 0, False),
    "band": Look(0, (), 0, 0, False, band_opacity=0.25),
}


@dataclass
class Series:
    """One line of a panel, with its interval.

    Parameters
    ----------
    name : str
        Its entry in the legend.
    x, y : array_like
        NaN leaves a gap.
    color, marker : str
    role : {"data", "control", "reference", "points", "band"}
        A solid line, a dashed one, a dotted one, loose points, or the interval alone.
    low, high : array_like, optional
        The ends of each point's interval.
    banded : bool, default False
        Whether the interval is a band, and not a bar at each point. That of a long line always is.
    hollow : array_like of bool, optional
        The means that lack some of their parts.
    notes : sequence of str, optional
        A name for each point, which the page shows on hover.

    Examples
    --------
    >>> mc.report.Series("IT", [0, 1], [0.2, 0.3], low=[0.1, 0.2], high=[0.3, 0.4]).whiskers
    [0, 1]
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    color: str = COLORS[0]
    marker: str = MARKERS[0]
    role: Role = "data"
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    banded: bool = False
    hollow: ArrayLike | None = None
    notes: Sequence[str] | None = None
    look: Look = field(init=False)
    #: The places of the points that get a marker, and of those whose interval is a bar.
    markers: list[int] = field(init=False)
    whiskers: list[int] = field(init=False)
    #: The stretches of points, each as its start and stop, whose intervals are joined into a band.
    bands: list[tuple[int, int]] = field(init=False)

    def __post_init__(self) -> None:
        self.x, self.y = x, y = np.asarray(self.x, dtype=float), np.asarray(self.y, dtype=float)
        ends = (np.full(len(x), np.nan) if end is None else end for end in (self.low, self.high))
        self.low, self.high = low, high = [np.asarray(end, dtype=float) for end in ends]
        self.hollow = hollow = np.asarray(
            np.zeros(len(x)) if self.hollow is None else self.hollow, dtype=bool
        )
        self.look = _LOOKS[self.role]

        # Markers and bars would hide a long line. Only a point that no line or band reaches keeps them.
        is_long = len(x) > _MOST_MARKERS and self.role != "points"
        self.banded |= is_long or self.role == "band"
        has_interval, marked = np.isfinite(low + high), np.isfinite(y) & (self.look.marker_size > 0)
        self.bands = _stretches(has_interval) if self.banded else []
        self.whiskers = np.flatnonzero(has_interval & ~_within(self.bands, len(x))).tolist()
        if is_long:
            marked &= hollow | ~_within(_stretches(marked), len(x))
        self.markers = np.flatnonzero(marked).tolist()


def _stretches(flags: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each run of two or more true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(start, stop) for start, stop in edges if stop - start > 1]


def _within(stretches: list[tuple[int, int]], length: int) -> np.ndarray:
    inside = np.zeros(length, dtype=bool)
    for start, stop in stretches:
        inside[start:stop] = True
    return inside


@dataclass
class Axis:
    """A numeric axis or, with `names`, one that has those names at 0, 1, 2, ...

    Parameters
    ----------
    title : str
    names : sequence of str, optional
    limits : (float, float), optional
    from_zero, whole : bool, default False
        Whether it starts at zero, and whether its ticks are whole numbers.
    every_name : bool, default False
        Whether to print all the names, however many there are.

    Examples
    --------
    >>> mc.report.Axis("Layer", ["V4", "IT"]).limits
    (-0.5, 1.5)
    """

    title: str
    names: Sequence[str] | None = None
    limits: tuple[float, float] | None = None
    from_zero: bool = False
    whole: bool = False
    every_name: bool = False
    ticks: list[int] = field(init=False, default_factory=list)
    labels: list[str] = field(init=False, default_factory=list)
    #: The degrees by which the labels turn if the axis is horizontal.
    slant: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        if self.names:
            n = len(self.names)
            self.limits = self.limits or (-0.5, n - 0.5)
            # Names that cannot all be shown are only landmarks, and fewer read better.
            self.ticks = list(range(0, n, 1 if n <= _MOST_TICKS or self.every_name else -(-n // 9)))
            labels = short_names(self.names)
            self.labels = [labels[tick] for tick in self.ticks]
            is_crowded = len(self.ticks) * (max(map(len, self.labels)) + 1) > 38
            self.slant = 90 if len(self.ticks) > _MOST_TICKS else 45 * is_crowded


@dataclass
class Lines:
    """A panel of series.

    Parameters
    ----------
    title : str
    x, y : Axis
    series : sequence of Series
    bars : bool, default False
        Whether each point tops a bar.
    bar_width : float

    Examples
    --------
    >>> from manicap.report import Axis, Lines, Series
    >>> panel = Lines("Loss", Axis("Epoch"), Axis(""), [Series("Training", [0, 1], [2.0, 0.5])])
    """

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    bars: bool = False
    bar_width: float = BAR_WIDTH

    def __post_init__(self) -> None:
        # Bands add up where they overlap, so many of them are each fainter.
        banded = [series for series in self.series if series.bands]
        for series in banded:
            series.look = replace(series.look, band_opacity=min(series.look.band_opacity, 0.4 / len(banded)))


@dataclass
class HeatMap:
    """A panel of coloured tiles.

    Parameters
    ----------
    title : str
    x, y : Axis
    steps : ndarray of shape (columns,)
        The centre of each column along `x`.
    values : ndarray of shape (rows, columns)
        A row for each name of `y`. NaN leaves a tile blank.
    limits : (float, float)
        The values at the ends of the colour scale.
    marked : ndarray of bool, optional
        The tiles that get a hollow marker, which the legend explains by `mark_means`.
    mark_means : str
    measured_at : ndarray, optional
        For each tile, the step at which its value was measured. By default that of its column.

    Examples
    --------
    >>> from manicap.report import Axis, HeatMap
    >>> HeatMap("", Axis("ms"), Axis("", ["IT"]), np.array([0, 50]), np.ones((1, 2)), (0, 1)).edges.tolist()
    [-25.0, 25.0, 75.0]
    """

    title: str
    x: Axis
    y: Axis
    steps: np.ndarray
    values: np.ndarray
    limits: tuple[float, float]
    marked: np.ndarray | None = None
    mark_means: str = INCOMPLETE
    measured_at: np.ndarray | None = None
    edges: np.ndarray = field(init=False)
    colors: tuple[str, ...] = field(init=False)
    #: The x, the y and the size in points of the markers.
    marks: tuple[np.ndarray, np.ndarray, float] = field(init=False)

    def __post_init__(self) -> None:
        middles = (self.steps[1:] + self.steps[:-1]) / 2
        self.edges = np.r_[2 * self.steps[0] - middles[0], middles, 2 * self.steps[-1] - middles[-1]]
        self.colors = VIRIDIS
        rows, columns = np.nonzero(np.zeros((0, 0)) if self.marked is None else self.marked)
        self.marks = self.steps[columns], rows, float(np.clip(120 / max(self.values.shape), 2, 5))


@dataclass
class Chart:
    """Panels that share a legend, which has the first series of each name.

    Parameters
    ----------
    title : str
    panels : sequence of Lines or HeatMap
    caption : str
    featured : bool, default True
        Where the page offers charts in a menu, it opens the first that is featured.

    Examples
    --------
    >>> from manicap.report import Axis, Chart, Lines, Series
    >>> panel = Lines("Loss", Axis("Epoch"), Axis(""), [Series("Training", [0, 1], [2.0, 0.5])])
    >>> [entry.name for entry in Chart("A small network", [panel]).legend]
    ['Training']
    """

    title: str
    panels: Sequence[Lines | HeatMap]
    caption: str = ""
    featured: bool = True
    #: A series of one point for each entry. Those that are hollow explain a mark, and stand for no line.
    legend: list[Series] = field(init=False)

    def __post_init__(self) -> None:
        drawn = [series for panel in self.panels if isinstance(panel, Lines) for series in panel.series]
        first: dict[str, Series] = {}
        for series in sorted(drawn, key=lambda series: list(_LOOKS).index(series.role)):
            first.setdefault(
                series.name, Series(series.name, [0], [0], series.color, series.marker, series.role)
            )
        marks = [INCOMPLETE for series in drawn if np.any(series.hollow)]
        marks += [p.mark_means for p in self.panels if isinstance(p, HeatMap) and np.any(p.marked)]
        notes = [Series(text, [0], [0], INK, role="points", hollow=[True]) for text in dict.fromkeys(marks)]
        self.legend = [*first.values(), *notes]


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
