"""Saying what was read."""

import logging
import math
from collections.abc import Iterable
from itertools import groupby

from manicap.files.layers import Recording
from manicap.files.variable import listed
from manicap.wording import counted

logger = logging.getLogger("manicap")


def tell_layers(place: str, recordings: list[Recording], is_pooled: bool) -> None:
    for labelling, run in groupby(recordings, lambda each: each.labelling):
        some = list(run)
        labels = [list(filter(None, each.labels[each.own_rows])) for each in some]
        n_sessions = len({each.variable.session for each in some} - {""})
        start = f"{counted(n_sessions, 'session')} of " * bool(n_sessions)
        sizes = (
            f"{_between(map(len, labels))} points in {_between(len(set(each)) for each in labels)} categories"
        )
        logger.info("%s: %s%s, by %r.", place, start, sizes, labelling or "labels")
    layers: dict[str, dict[str, Recording]] = {}
    for each in recordings:
        layers.setdefault(each.variable.title, {})[each.variable.session] = each
    by_layer = [list(sessions.values()) for sessions in layers.values()]
    logger.info("Layers: %s.", listed({some[0].variable: _width(some, is_pooled) for some in by_layer}))
    if flat := [each for each in recordings if sum(length > 1 for length in each.feature_shape) > 1]:
        shapes = listed({each.variable: " × ".join(map(str, each.feature_shape)) for each in flat})
        advice = "" if flat[0].time else " If one axis is time, give its number with --time."
        logger.warning("Flattened into features: %s.%s", shapes, advice)


def _between(numbers: Iterable[int]) -> str:
    ordered = sorted(numbers)
    return " to ".join(f"{number:,}" for number in dict.fromkeys([ordered[0], ordered[-1]]))


def _width(sessions: list[Recording], is_pooled: bool) -> str:
    first, counts = sessions[0], [math.prod(each.feature_shape) for each in sessions]
    # Where a column gives the sessions, a session may lack some of the table's units.
    text = "up to " * (first.rows is not None) + _between([sum(counts)] if is_pooled else counts)
    text += " feature" if text == "1" else " features"
    if first.variable.session:
        text += f" {'from' if is_pooled else 'in'} {counted(len(sessions), 'session')}"
    if columns := first.variable.columns if first.variable.axes else ():
        text += f": {', '.join(columns if len(columns) <= 12 else (*columns[:8], '...', *columns[-3:]))}"
    along = f"with the points along axis {first.axes[0]}" * bool(first.axes[0] and not first.time)
    return ", ".join(filter(None, [text, first.layout, along]))
