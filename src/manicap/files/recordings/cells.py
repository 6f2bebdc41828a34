"""Recordings as cells: one for each labelling, layer, session and window."""

import threading
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from manicap.data.cells import Cell
from manicap.data.keys import Key
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.files.cleaning import Trials, load_trials
from manicap.files.layers import Recording
from manicap.files.recordings.pooling import Condition, PseudoPopulation, Session
from manicap.files.recordings.time import summed
from manicap.files.request import Request

_KEPT_BYTES = 2**29


@dataclass(frozen=True, eq=False)
class Population:
    """The recordings that are measured as one: a single one, or a layer's in all pooled sessions.

    Attributes:
        matched: for each recording, the columns on which its trials are paired. Empty unless it is pooled.
        label_at: which of those columns holds its labels.
    """

    recordings: list[Recording]
    matched: list[list[np.ndarray]]
    label_at: int

    @property
    def steps(self) -> list[Any]:
        """The centers of the windows that every session has, or just None."""
        times = [each.time for each in self.recordings if each.time]
        if not times:
            return [None]
        kinds = {(time.unit, f"{time.width or 0:g}") for time in times}
        steps = [step for step in times[0].windows if all(step in time.windows for time in times)]
        if not steps or len(kinds) > 1:
            raise InputError(
                f"The sessions of {self.recordings[0].variable.title!r} have no windows in common, so they "
                "cannot be pooled. Give a --window and --span that fit the bins of all."
            )
        return steps

    def conditions(self, index: int, rows: np.ndarray) -> list[Condition]:
        return list(zip(*(column[rows] for column in self.matched[index]), strict=True))


class Shelf:
    """The populations that were loaded last, so that a file is not unpacked again for each window."""

    def __init__(self) -> None:
        self._kept: dict[Population, list[Trials]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, ()  # a cell travels without the values

    def trials(self, population: Population, request: Request) -> list[Trials]:
        for stamp in (stamp for each in population.recordings for stamp in each.variable.stamps):
            stamp.check()  # what is kept may be mapped from the file
        with self._lock:
            if population not in self._kept:
                while sum(each.values.nbytes for some in self._kept.values() for each in some) > _KEPT_BYTES:
                    del self._kept[next(iter(self._kept))]
                self._kept[population] = [load_trials(each, request) for each in population.recordings]
            return self._kept[population]


def populations(place: str, recordings: list[Recording], request: Request) -> list[Population]:
    if request.sessions and not any(each.variable.session for each in recordings):
        raise InputError(
            f"{place} has no sessions. Give a folder with a file for each, or name the column that tells "
            "them apart with --sessions-by."
        )
    if request.sessions != "pooled":
        return [Population([each], [], 0) for each in recordings]
    labellings: dict[tuple[str, str], dict[str | None, np.ndarray]] = {}
    layers: dict[tuple[str | None, str], list[Recording]] = {}
    for each in recordings:
        labellings.setdefault((each.variable.title, each.variable.session), {})[each.labelling] = each.labels
        layers.setdefault((each.labelling, each.variable.title), []).append(each)
    names, pooled = list(dict.fromkeys(each.labelling for each in recordings)), []
    for (title, session), known in labellings.items():
        if lacking := [name for name in names if name not in known]:
            raise InputError(
                f"{lacking[0]!r} does not fit the trials of {title!r} in session {session!r}, so they cannot "
                "be paired on it. Mend it, or leave the layer or the session out with --ignore."
            )
    for (labelling, title), some in layers.items():
        own = [labellings[title, each.variable.session] for each in some]
        matched = [
            [*(labels[name] for name in names), *([] if each.groups is None else [each.groups])]
            for each, labels in zip(some, own, strict=True)
        ]
        pooled.append(Population(some, matched, names.index(labelling)))
    return pooled


def as_cells(every: list[Population], request: Request, settings: dict[str, Any]) -> list[Cell]:
    cells, shelf = [], Shelf()
    for population in every:
        first, variables = population.recordings[0], [each.variable for each in population.recordings]
        session = None if population.matched else first.variable.session or None
        n_bytes = sum(each.n_bytes for each in variables)
        # Tables and xarray's objects, which alone name their axes, may already be in memory.
        portable = all(each.bins or not each.axes for each in variables)
        stamps = tuple(dict.fromkeys(stamp for each in variables for stamp in each.stamps))
        for step in population.steps:
            key = Key(first.labelling, first.variable.title, step, session=session)
            load = partial(_load, population, step, request, shelf)
            cells.append(Cell(key, load, n_bytes, portable, stamps, settings))
    return cells


def _load(population: Population, step: Any, request: Request, shelf: Shelf) -> Manifolds:
    # Without windows, the values are needed once, and nothing is gained by keeping them.
    loaded = (Shelf() if step is None else shelf).trials(population, request)
    sessions = []
    for at, (recording, (values, rows)) in enumerate(zip(population.recordings, loaded, strict=True)):
        points = summed(values, recording.time.windows[step]) if recording.time else values
        if not population.matched:
            groups = None if recording.groups is None else recording.groups[rows]
            return Manifolds(points, recording.labels[rows], groups=groups)
        sessions.append(Session(recording.variable.session, points, rows, population.conditions(at, rows)))
    return PseudoPopulation(sessions, population.label_at, has_groups=bool(request.groups))
