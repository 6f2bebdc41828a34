"""Neurodata Without Borders: spike times and imaging traces, cut into trials and bins.

pynwb says where things are. Their values are read with h5py, which opens a file much faster.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from manicap.errors import InputError, needs_extra
from manicap.files.formats import hdf5
from manicap.files.guards import check_size
from manicap.files.labels import as_texts
from manicap.files.request import Request, folded
from manicap.files.variable import Variable
from manicap.wording import abridged

with needs_extra("nwb"):
    from hdmf.common import VectorIndex
    from pynwb import NWBHDF5IO
    from pynwb.ophys import RoiResponseSeries

_AXES = ("trials", "units", "time")
_ROUNDING = 1e-9  # seconds. A spike on an edge belongs to the later bin, however the edge was rounded
_SHORTEST_SPAN = 5  # milliseconds. A shorter one was surely meant in seconds
_LONGEST_FRAME = 2.5  # times the usual one. A longer wait is a pause in the recording


def scan(path: Path, request: Request) -> list[Variable]:
    with hdf5.opened(path) as file, warnings.catch_warnings():
        # They concern the versions of schemas and the file's metadata, on which nothing here depends.
        warnings.filterwarnings("ignore", module="hdmf|pynwb")
        warnings.filterwarnings("ignore", category=UserWarning)
        with NWBHDF5IO(file=file, mode="r") as io:
            return list(_variables(path, io.read(), request))


def _variables(path: Path, nwb: Any, request: Request) -> Iterator[Variable]:
    trials = _trials(path, nwb, request.trials or "trials")
    for name in trials.colnames:
        column, problem = trials[name], "does not have one value for each trial"
        if isinstance(column, VectorIndex) and (np.diff(column.data[:], prepend=0) != 1).any():
            yield Variable((name,), problem=problem)
        else:
            _name(path, data := getattr(column, "target", column).data)
            variable = replace(
                hdf5.described(path, (name,), data), axes=_AXES[:1], note="describes the trials"
            )
            yield variable if variable.is_vector else replace(variable, problem=problem)
    if not request.only_labels:
        yield from _layers(path, nwb, trials, request)


def _trials(path: Path, nwb: Any, wanted: str) -> Any:
    tables = {name: table for name, table in (nwb.intervals or {}).items() if len(table)}
    for name, table in tables.items():
        if folded(name) == folded(wanted):
            return table
    others = f"Name one of its tables of intervals with --trials: {abridged(tables)}."
    advice = others if tables else "Add one with pynwb's add_trial."
    raise InputError(f"{path.name} has no table of {wanted}, so there are no points to label. {advice}")


def _layers(path: Path, nwb: Any, trials: Any, request: Request) -> Iterator[Variable]:
    onsets = _column(path, trials, request.align or "start_time", "--align")
    if onsets.dtype.kind not in "fiu" or onsets.ndim != 1:
        raise InputError(
            f"The column {request.align!r} of {path.name} holds no times. Name another with --align."
        )
    onsets = onsets.astype(float)
    bins = _bins(path, _column(path, trials, "stop_time", "") - onsets, len(onsets), request)
    invalid = np.empty((0, 2))
    if nwb.invalid_times is not None:
        invalid = np.column_stack(
            [_column(path, nwb.invalid_times, name, "") for name in ("start_time", "stop_time")]
        )

    def layer(name: tuple[str, ...], n_units: int, count: Any) -> Variable:
        shape = (len(onsets), n_units, len(bins) - 1)
        check_size(path, 4 * math.prod(shape))
        load = partial(_load, path, count, onsets, bins, invalid)
        return Variable(name, shape, load, 4, axes=_AXES, bins=tuple(bins.tolist()))

    units = nwb.units
    if units is not None and "spike_times" in units.colnames:
        spikes, observed = (_ragged(path, units, name) for name in ("spike_times", "obs_intervals"))
        areas = _areas(path, units, request.area)
        for area in dict.fromkeys(areas):
            chosen = np.flatnonzero(areas == area)
            yield layer((area or "no area",), len(chosen), partial(_spike_counts, spikes, observed, chosen))
    for series in nwb.objects.values():
        if isinstance(series, RoiResponseSeries):
            data = _name(path, series.data)
            is_regular = series.timestamps is None
            times = (series.starting_time, series.rate) if is_regular else _name(path, series.timestamps)
            count = partial(_traces, data, times, series.conversion, series.offset)
            yield layer(tuple(data.split("/")[-3:-1]), math.prod(series.data.shape[1:]), count)


def _name(path: Path, dataset: Any) -> str:
    """Where a dataset lies, once it is known to be whole and in this file."""
    is_own = Path(dataset.file.filename) == path
    if problem := (dataset.size and hdf5.problem_with(dataset)) if is_own else "is stored in another file":
        raise InputError(f"{dataset.name} in {path.name} {problem}.")
    return dataset.name


def _column(path: Path, table: Any, wanted: str, option: str) -> np.ndarray:
    names = [name for name in table.colnames if not isinstance(table[name], VectorIndex)]
    for name in names:
        if folded(name) == folded(wanted):
            _name(path, data := table[name].data)
            return np.asarray(data[:])
    raise InputError(
        f"The {table.name} of {path.name} have no column {wanted!r}. {option} may be {abridged(names, 30)}."
    )


def _areas(path: Path, units: Any, wanted: str) -> np.ndarray:
    """For each unit, its value in a column of the units table, or else that of its first electrode."""

    def texts(table: Any) -> np.ndarray:
        # An electrode group is an object with a name.
        return as_texts([getattr(each, "name", each) for each in _column(path, table, wanted, "--area")])

    if not wanted:
        return np.full(len(units), "units", object)
    if folded(wanted) in map(folded, units.colnames) or "electrodes" not in units.colnames:
        return texts(units)
    column = units["electrodes"]
    region = getattr(column, "target", column)
    if folded(wanted) not in map(folded, region.table.colnames):
        return texts(units)
    ends = np.arange(len(units)) + 1 if region is column else column.data[:].astype(int)
    starts = np.r_[0, ends[:-1]]
    return np.where(ends > starts, texts(region.table)[np.append(region.data[:], 0)[starts]], "")


def _ragged(path: Path, table: Any, name: str) -> tuple[str, str] | None:
    """Where a column with several values in each row has its values, and the end of each row."""
    if name not in table.colnames:
        return None
    return _name(path, table[name].target.data), _name(path, table[name].data)


def _bins(path: Path, durations: np.ndarray, n_trials: int, request: Request) -> np.ndarray:
    """The edges, in milliseconds, of the longest bins that make up every window."""
    known = durations[np.isfinite(durations)]
    start, stop = request.span or (0, round(1000 * float(known.min()), 3) if len(known) else 0)
    if stop <= start:
        raise InputError(
            f"A trial of {path.name} ends before it is aligned. Give the milliseconds, as in --span -200,500."
        )
    if request.span and stop - start < _SHORTEST_SPAN:
        raise InputError(
            f"The span is only {stop - start:g} ms long. NWB keeps seconds, but --span and --window are in "
            f"milliseconds, as in --span {1000 * start:g},{1000 * stop:g}."
        )
    window = request.window or stop - start
    if window > stop - start:
        raise InputError(
            f"A window of {window:g} ms does not fit between {start:g} and {stop:g} ms. Widen --span."
        )
    width = max(math.gcd(round(1000 * window), round(1000 * (request.stride or window))), 1) / 1000
    n_bins = math.floor((stop - start) / width + 1e-6) or 1
    check_size(path, 8 * n_trials * n_bins)
    return start + width * np.arange(n_bins + 1)


def _load(path: Path, count: Any, onsets: np.ndarray, bins: np.ndarray, invalid: np.ndarray) -> np.ndarray:
    """(trials, units, bins), with NaN for what was not observed."""
    edges = onsets[:, None] + bins / 1000
    with hdf5.opened(path) as file:
        values = count(file, edges)
    is_valid = np.isfinite(onsets)
    for start, stop in invalid:
        is_valid &= (edges[:, -1] <= start + _ROUNDING) | (edges[:, 0] >= stop - _ROUNDING)
    values[~is_valid] = np.nan
    return values


def _spike_counts(spikes: Any, observed: Any, units: np.ndarray, file: Any, edges: np.ndarray) -> np.ndarray:
    def rows(column: tuple[str, str]) -> Iterator[np.ndarray]:
        values, ends = file[column[0]], [0, *file[column[1]][:].tolist()]
        return (values[ends[unit] : ends[unit + 1]] for unit in units)

    counts = np.empty((len(edges), len(units), edges.shape[1] - 1), np.float32)
    for at, times in enumerate(rows(spikes)):
        counts[:, at] = np.diff(np.searchsorted(np.sort(times), edges - _ROUNDING))
    for at, intervals in enumerate(rows(observed) if observed else ()):
        counts[:, at][~_covered(intervals.reshape(-1, 2), edges)] = np.nan
    return counts


def _covered(intervals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Whether each bin lies within the intervals, which may touch or overlap."""
    starts, stops = np.sort(intervals, axis=0).T
    # With both sorted on their own, a gap is wherever the next start comes after a stop.
    gap_starts, gap_stops = np.r_[-np.inf, stops], np.r_[starts, np.inf]
    is_gap = gap_stops > gap_starts + 1000 * _ROUNDING
    begun = np.searchsorted(gap_starts[is_gap], edges[:, 1:] - 1000 * _ROUNDING)
    return begun == np.searchsorted(gap_stops[is_gap], edges[:, :-1] + 1000 * _ROUNDING)


def _traces(data: str, clock: Any, scale: float, offset: float, file: Any, edges: np.ndarray) -> np.ndarray:
    """The sum of the frames in each bin. A frame lasts until the next, and may be shared by two bins."""
    frames = file[data]
    starts = (
        file[clock][:].astype(float)
        if isinstance(clock, str)
        else clock[0] + np.arange(len(frames)) / clock[1]
    )
    if len(starts) != len(frames) or len(starts) < 2 or not (np.diff(starts) > 0).all():
        raise InputError(f"{data} needs a time for each of its {len(frames):,} rows, in rising order.")
    usual = float(np.median(np.diff(starts)))
    waits = np.diff(starts, append=np.inf)
    stops = starts + np.where(waits > _LONGEST_FRAME * usual, usual, waits)
    sums = np.zeros((len(edges), math.prod(frames.shape[1:]), edges.shape[1] - 1), np.float32)
    for trial, times in enumerate(edges):
        near = slice(
            np.searchsorted(stops, times[0] + _ROUNDING), np.searchsorted(starts, times[-1] - _ROUNDING)
        )
        if near.stop > near.start:
            shares = np.minimum(stops[near, None], times[1:]) - np.maximum(starts[near, None], times[:-1])
            values = frames[near].reshape(len(shares), -1).astype(float) * scale + offset
            sums[trial] = values.T @ shares.clip(0) / usual
    return np.where(_covered(np.column_stack([starts, stops]), edges)[:, None], sums, np.float32("nan"))
