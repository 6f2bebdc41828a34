"""A time axis, and the windows that it is cut into."""

import math
import re
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from manicap.errors import InputError
from manicap.files.labels import as_texts, candidates
from manicap.files.request import Request, folded, words
from manicap.files.variable import Variable

# time, times, time_ms or "Time (s)".
_TIME = re.compile(r"times?(?:[ _]*[ _(\[](ms|s|sec)[)\]]?)?")
_JITTER = 0.01  # of a bin: times are often rounded


class TimeAxis(NamedTuple):
    axis: int
    bins: slice  # those that the windows use
    windows: dict[float, slice]  # by the time of each window's center, its place among `bins`
    width: float | None  # that of a window, unless the bins are unevenly spaced
    unit: str


def time_options(time: Any, window: Any, stride: Any, span: Any) -> dict[str, Any]:
    """These options as fields of a Request."""
    for name, length in {"window": window, "stride": stride}.items():
        if length is not None and not (isinstance(length, Real) and 0 < float(length) < math.inf):
            raise InputError(f"The {name} must be a positive number, but it is {length!r}.")
    if time is False and (window or stride or span is not None):
        raise InputError("A time axis that is flattened has no windows or span. Leave out --time none.")
    if span is not None:
        try:
            start, stop = span = tuple(map(float, span.split(",") if isinstance(span, str) else span))
        except (TypeError, ValueError):
            start = stop = 0
        if not -math.inf < start < stop < math.inf:
            raise InputError(f"The span must be a start and a later end, as in -200,500, but it is {span!r}.")
    options = {"window": window, "stride": stride, "span": span, "flatten": time is False}
    for each in time if isinstance(time, tuple) else [] if isinstance(time, bool | None) else [time]:
        if not isinstance(each, str | Integral):
            raise InputError(
                f"time is the name of a vector or the number of an axis, not a {type(each).__name__}."
            )
        options["time" if isinstance(each, str) else "time_axis"] = each
    return options


def time_vectors(variables: list[Variable], request: Request) -> list[Variable]:
    usual = [each for each in variables if each.name and _TIME.fullmatch(folded(each.name[-1]))]
    named = candidates(variables, request.time) if request.time else usual
    return [each for each in named if each.is_list and not each.is_text and not each.problem]


def check_rows_are_trials(table: Variable, columns: list[Variable], request: Request) -> None:
    """With a row for each trial and bin, the bins of one trial would pass for independent points."""
    columns = [each for each in columns if not request.is_label(each.name[-1])]
    trials = [each for each in columns if "trial" in words(each.name[-1])]
    for trial, time in product(trials, (each for each in columns if _TIME.fullmatch(folded(each.name[-1])))):
        numbers, times = as_texts(trial.load()), as_texts(time.load())
        n_trials, n_bins = len(set(numbers)), len(set(times))
        if min(n_trials, n_bins) > 1 and n_trials * n_bins == len(set(zip(numbers, times, strict=True))):
            raise InputError(
                f"{table.subject} has a row for each of {n_trials:,} trials and {n_bins:,} times. For "
                "windows, save it as trials × units × time. To take each row as a point, pass --groups "
                f"{trial.name[-1]!r}, which keeps a trial's rows together, or --ignore {time.name[-1]!r}."
            )


def time_axis(variable: Variable, axis: int, times: Variable | None, request: Request) -> TimeAxis:
    """Without a vector of times, they are counted in bins."""
    n_bins, unit = variable.shape[axis], "bins"
    if variable.bins:
        values, unit = np.array(variable.bins), "ms"
    elif times:
        named = _TIME.fullmatch(folded(times.name[-1]))
        values, unit = _read_times(times, n_bins), times.unit or (named and named[1]) or request.time_unit
    else:
        values = np.arange(n_bins, dtype=float)
    if request.time_unit not in ("", unit):
        raise InputError(f"The times of {variable.subject} are in {unit}, so leave out --time-unit.")
    centers = values if len(values) == n_bins else (values[1:] + values[:-1]) / 2
    gaps = np.diff(values)
    width = float(gaps.mean()) if len(gaps) and np.ptp(gaps) <= 10 * _JITTER * gaps.mean() else None

    # A center on the start of the span is in it, and one on its end is not, however they were rounded.
    shortest = gaps.min() if len(gaps) else 1
    span = np.subtract(request.span or (-math.inf, math.inf), _JITTER * shortest)
    first, last = np.searchsorted(centers, span).tolist()
    length = _in_bins("window", request.window, width) if request.window else 1
    stride = _in_bins("stride", request.stride, width) if request.stride else length
    starts = range(0, last - first - length + 1, stride)
    if not starts:
        raise InputError(
            f"No window fits {variable.subject}, whose bins run from {centers[0]:g} to {centers[-1]:g}"
            f"{f' {unit}'.rstrip()}. Give --window and --span in those units, or --ignore it."
        )
    # Rounding makes the steps of different sessions equal, and 0.15 of 0.15000000000000002.
    digits = 4 - math.floor(math.log10(shortest * (1 + _JITTER)))
    steps = [round(float(centers[first + start :][:length].mean()), digits) for start in starts]
    windows = {
        int(step) if step.is_integer() else step: slice(start, start + length)
        for step, start in zip(steps, starts, strict=True)
    }
    return TimeAxis(axis, slice(first, first + starts[-1] + length), windows, width and width * length, unit)


def n_times(times: Variable) -> int:
    """A cell array has the times of each trial, and trials are cut to the shortest."""
    return min(each.size for each in times.parts or [times])


def _read_times(times: Variable, n_bins: int) -> np.ndarray:
    """The centers or the edges of the bins."""
    rows = [np.ravel(row)[: n_times(times)] for row in (times.load() if times.parts else [times.load()])]
    values = rows[0].astype(float)
    if len(values) - n_bins not in (0, 1):
        raise InputError(f"{times.subject} has {len(values):,} times, but the time axis has {n_bins:,} bins.")
    alike = all(np.allclose(row, values) for row in rows)
    if not (alike and np.isfinite(values).all() and (np.diff(values) > 0).all()):
        raise InputError(
            f"{times.subject} cannot be the times of bins, which rise and are the same in every trial. Name "
            "another vector with --time, or flatten the axis with --time none."
        )
    return values


def _in_bins(option: str, length: float, width: float | None) -> int:
    if width is None:
        raise InputError(
            f"The bins are unevenly spaced, so --{option} cannot be used. Without it, each is a window."
        )
    count = round(length / width)
    if not count or abs(length / width - count) > _JITTER * max(1, count / 10):
        raise InputError(
            f"The {option} is {length:g}, but bins are {width:g} long. Give a whole number of them in the "
            f"same units, such as --{option} {max(count, 1) * width:g}."
        )
    return count


def summed(values: np.ndarray, window: slice) -> np.ndarray:
    """(trials, features) from (trials, features, bins)."""
    # Counts would overflow their small integers. Single precision stays, as it tells what is only rounding.
    exact = np.result_type(values.dtype, np.float32) if values.dtype.kind == "f" else float
    return values[..., window].sum(-1, dtype=exact)
