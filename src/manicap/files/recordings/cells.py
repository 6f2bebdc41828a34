"""Recordings as cells: one for each labelling, layer, session and window."""

import threading
from dataclasses import replace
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


class Population:
    """The recordings that are measured as one: a single one, or a layer's in all pooled sessions.

    Attributes:
        matched: for each recording, the columns on which its trials are paired. Empty unless it is pooled.
        label_at: which of those columns holds its labels.
    """

    def __init__(self, recordings: list[Recording], matched: list[list[np.ndarray]], label_at: int) -> None:
        self.recordings, self.matched, self.label_at = recordings, matched, label_at

    @property
    def steps(self) -> list[Any]:
        """The centres of the windows that every session has, or just None."""
        first, *others = (each.time.windows if each.time else {None: None} for each in self.recordings)
        if len(
            {each.time and (each.time.unit, round(each.time.width or 0, 6)) for each in self.recordings}
        ) == 1 and (steps := [step for step in first if all(step in each for each in others)]):
            return steps
        raise InputError(
            f"The sessions of {self.recordings[0].variable.title!r} have no windows in common, so they "
            "cannot be pooled. Give a --window and --span that fit the bins of all."
        )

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
    pooled = []
    for (labelling, title), some in layers.items():
        known = [labellings[title, each.variable.session] for each in some]
        names = [name for name in known[0] if all(name in each for each in known)]
        matched = [
            [*(labels[name] for name in names), *([] if each.groups is None else [each.groups])]
            for each, labels in zip(some, known, strict=True)
        ]
        pooled.append(Population(some, matched, names.index(labelling)))
    return pooled


def as_cells(every: list[Population], request: Request, settings: dict[str, Any]) -> list[Cell]:
    cells, shelf = [], Shelf()
    for population in every:
        first, variables = population.recordings[0], [each.variable for each in population.recordings]
        cell = Cell(
            Key(
                first.labelling,
                first.variable.title,
                session=None if population.matched else first.variable.session or None,
            ),
            Manifolds,
            sum(each.n_bytes for each in variables),
            # Tables and xarray's objects, which alone name their axes, may already be in memory.
            portable=not any(each.axes for each in variables),
            stamps=tuple(dict.fromkeys(stamp for each in variables for stamp in each.stamps)),
            settings=settings,
        )
        for step in population.steps:
            load = partial(_load, population, step, request, None if step is None else shelf)
            cells.append(replace(cell, key=cell.key | {"step": step}, load=load))
    return cells


def _load(population: Population, step: Any, request: Request, shelf: Shelf | None) -> Manifolds:
    recordings = population.recordings
    loaded = (
        shelf.trials(population, request) if shelf else [load_trials(each, request) for each in recordings]
    )
    points = [
        summed(trials.values, each.time and each.time.windows[step])
        for each, trials in zip(recordings, loaded, strict=True)
    ]
    first, rows = recordings[0], loaded[0].rows
    if not population.matched:
        return Manifolds(
            points[0], first.labels[rows], groups=None if first.groups is None else first.groups[rows]
        )
    sessions = [
        Session(
            each.variable.session, points[at], loaded[at].rows, population.conditions(at, loaded[at].rows)
        )
        for at, each in enumerate(recordings)
    ]
    return PseudoPopulation(sessions, population.label_at, first.groups is not None)
