"""Saying what was read: to the user now, and to the readers of a paper's methods."""

import logging
import math
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from manicap.errors import InputError
from manicap.files.cells import Population
from manicap.files.layers import Recording
from manicap.files.pooling import common_counts
from manicap.files.request import Request
from manicap.files.variable import Variable, listed
from manicap.wording import abridged, counted

logger = logging.getLogger("manicap")


def tell(place: str, populations: list[Population], reasons: dict[Variable, str]) -> None:
    recordings = [each for population in populations for each in population.recordings]
    for labelling, some in groupby(recordings, lambda each: each.labelling):
        _tell_sizes(place, list(some), labelling or "labels")
    layers: dict[str, dict[str, Recording]] = {}
    for each in recordings:
        layers.setdefault(each.variable.title, {})[each.variable.session] = each
    widths = {
        next(iter(some.values())).variable: _width(list(some.values()), bool(populations[0].matched))
        for some in layers.values()
    }
    logger.info("Layers: %s.", listed(widths, widths.__getitem__))
    flattened = [each for each in recordings if sum(length > 1 for length in each.feature_shape) > 1]
    if flattened:
        shapes = {each.variable: " × ".join(map(str, each.feature_shape)) for each in flattened}
        advice = "" if flattened[0].time else " If one axis is time, give its number with --time."
        logger.warning("Flattened into features: %s.%s", listed(shapes, shapes.__getitem__), advice)
    for text in dict.fromkeys(_time(each) for each in populations if each.recordings[0].time):
        logger.info("%s", text)
    if pooled := [each for each in populations if each.matched and not each.label_at]:
        sizes = {each.recordings[0].variable: _pooled_size(each) for each in pooled}
        logger.info("Pooled: %s.", listed(sizes, sizes.__getitem__))
    if reasons:
        logger.warning("Left out: %s.", listed(reasons, reasons.__getitem__))


def _between(numbers: Iterable[int], noun: str) -> str:
    fewest, *_, most = sorted(2 * list(numbers))
    return counted(most, noun) if fewest == most else f"{fewest:,} to {most:,} {noun}s"


def _tell_sizes(place: str, recordings: list[Recording], labelling: str) -> None:
    labels = [[label for label in each.labels[each.own_rows] if label] for each in recordings]
    sizes = dict.fromkeys((len(each), len(set(each))) for each in labels)
    if n_sessions := len({each.variable.session for each in recordings} - {""}):
        points, categories = (_between(some, "point") for some in zip(*sizes, strict=True))
        texts = [
            f"{counted(n_sessions, 'session')} of {points} in {categories.rpartition(' ')[0]} categories"
        ]
    else:
        texts = [f"{n_points:,} points in {n_categories:,} categories" for n_points, n_categories in sizes]
    for text in texts:
        logger.info("%s: %s, by %r.", place, text, labelling)


def _width(sessions: list[Recording], is_pooled: bool) -> str:
    first = sessions[0]
    counts = [math.prod(each.feature_shape) for each in sessions]
    # Where a column gives the sessions, a session may lack some of the table's units.
    text = "up to " * (first.rows is not None) + _between([sum(counts)] if is_pooled else counts, "feature")
    if first.variable.session:
        text += f" {'from' if is_pooled else 'in'} {counted(len(sessions), 'session')}"
    if columns := first.variable.columns if first.variable.axes else ():
        text += f": {', '.join(columns if len(columns) <= 12 else (*columns[:8], '...', *columns[-3:]))}"
    along = f"with the points along axis {first.axes[0]}" * bool(first.axes[0] and not first.time)
    return ", ".join(filter(None, [text, first.layout, along]))


def _time(population: Population) -> str:
    first, steps = population.recordings[0], population.steps
    assert first.time
    roles = {first.axes[0]: "trials", first.time.axis: "time"}
    axes = " × ".join(roles.get(axis, "units") for axis in range(len(first.variable.shape)))
    unit = f" {first.time.unit}".rstrip()
    width = f" of {first.time.width:g}{unit}" if first.time.width else ""
    centres = f"{steps[0]:g}" + f" to {steps[-1]:g}" * (len(steps) > 1)
    advice = "" if unit else " The file gives no unit: state it with --time-unit."
    text = f"Read as {axes}: {counted(len(steps), 'window')}{width}, centered on {centres}{unit}.{advice}"
    return text.replace("of 1 bins", "of 1 bin")


def _pooled_size(population: Population) -> str:
    recordings, title = population.recordings, population.recordings[0].variable.title
    conditions = [population.conditions(at, each.own_rows) for at, each in enumerate(recordings)]
    counts = common_counts(conditions)
    lost = sorted({each for some in conditions for each in some if all(each)} - counts.keys())
    lacking = [
        each.variable.session
        for each, some in zip(recordings, conditions, strict=True)
        if set(lost) - set(some)
    ]
    shown = abridged((repr(" & ".join(each)) for each in lost), 5)
    cause = f"{shown}, for lack of trials in {abridged(lacking, 5)}"
    if len(counts) < 2:
        raise InputError(f"The sessions of {title!r} cannot be pooled. They would lose {cause}.")
    if lost:
        logger.warning("Left out of pooled %r: %s.", title, cause)
    n_trials, fewest = min(
        (len(some), each.variable.session) for each, some in zip(recordings, conditions, strict=True)
    )
    limit = f", as {fewest} has only {n_trials:,} trials" * (2 * n_trials < max(map(len, conditions)))
    return counted(sum(counts.values()), "pseudo-trial") + limit


def settings(populations: list[Population], request: Request) -> dict[str, Any]:
    """The unit of `step`, and the sentences that a methods paragraph needs."""
    recordings = [each for population in populations for each in population.recordings]
    times = [each.time for each in recordings if each.time]
    if len(units := {time.unit for time in times}) > 1:
        raise InputError(f"The times are in different units, {sorted(units)}. Read each kind on its own.")
    sentences, unit = [], f" {''.join(units)}".rstrip()
    if any(each.variable.bins for each in recordings):
        sentences.append(f"Responses were aligned to each trial's {request.align or 'start_time'}.")
    if len(widths := {f"{time.width or 0:g}" for time in times}) == 1 and widths != {"0"}:
        stride = f", moved in steps of {request.stride:g}{unit}" if request.stride else ""
        sentences.append(
            f"Responses were summed in windows of {widths.pop()}{unit or ' time units'}{stride}."
        )
    sessions = counted(len({each.variable.session for each in recordings}), "session")
    if populations[0].matched:
        names = [
            *dict.fromkeys(each.labelling or "label" for each in recordings),
            *filter(None, [request.groups]),
        ]
        sentences.append(
            f"The units of {sessions} were pooled into a pseudo-population by pairing trials of the same "
            f"{' and '.join(names)} at random, anew in each repeat and with no trial used twice."
        )
    elif recordings[0].variable.session:
        sentences.append(f"Each of {sessions} was measured on its own.")
    found = {"step_unit": unit.strip(), "data_method": " ".join(sentences)}
    return {name: value for name, value in found.items() if value}
