"""The measurements on the samples of one cell, combined into its row of the table."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import numpy as np

from manicap.measures.declaration import Measure, Table, Value
from manicap.stats.replicates import SOURCES, Replicates, mean_of_repeats
from manicap.study.measuring import Failure, Found, Measurement
from manicap.study.plan import Plan
from manicap.study.samples import Identity
from manicap.study.tables import Row, text_to_array


@dataclass
class Combined:
    """A row of the table, with its part of `Results.arrays` and of the further tables."""

    row: Row
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    tables: dict[str, dict[Hashable, Row]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # by measure
    off_floor: set[str] = field(default_factory=set)  # measures to which `lower_bound` does not apply


def combine(plan: Plan, identities: list[Identity], by_measure: list[list[Found]]) -> Combined:
    """`by_measure` has, for each of the plan's measures, what was found in each repeat."""
    shapes = [identity.shape for identity in identities]
    combined = Combined({name: _typical([shape[name] for shape in shapes]) for name in shapes[0]})
    row, errors, incomplete = combined.row, {}, []
    floors: Row = {}
    separable = np.full((len(by_measure), len(identities)), np.nan)
    for place, (measure, found) in enumerate(zip(plan.measures, by_measure, strict=True)):
        made = {repeat: each for repeat, each in enumerate(found) if not isinstance(each, Failure)}
        if failures := [each.message for each in found if isinstance(each, Failure)]:
            errors[measure.name] = failures[0]
        if not made:
            continue
        separable[place, list(made)] = np.array([each["separable"] for each in made.values()], dtype=float)
        if reason := next((each["reason"] for each in made.values() if each["reason"]), None):
            combined.reasons[measure.name] = reason
        for name in next(iter(made.values()))["floors"]:
            floors.setdefault(name, _typical([each["floors"][name] for each in made.values()]))
        shortfalls = [_combine_value(combined, value, made, identities) for value in measure.values]
        incomplete += [f"{measure.name}: {shortfalls[0]}"] * bool(shortfalls[0])
        for table in measure.tables:
            _combine_table(combined.tables.setdefault(table.name, {}), table, made)

    if not math.isclose(floors.get("lower_bound") or row["lower_bound"], row["lower_bound"]):
        combined.off_floor = {
            measure.name
            for measure, found in zip(plan.measures, by_measure, strict=True)
            if any(value.floor == "lower_bound" for value in measure.values)
            and not any(isinstance(each, dict) and "lower_bound" in each["floors"] for each in found)
        }
    combined.arrays["sizes"] = np.mean([identity.extreme_sizes for identity in identities], axis=0)
    row |= floors | {"n_repeats": len(identities), "incomplete": "; ".join(incomplete) or None}
    if not np.isnan(separable).all():
        by_repeat = np.fmin.reduce(separable)
        row |= {"separable": not (by_repeat == 0).any(), "n_separable": int((by_repeat == 1).sum())}
    row |= {"reason": _joined(combined.reasons, plan.measures), "error": _joined(errors, plan.measures)}
    return combined


def _combine_value(
    combined: Combined, value: Value, made: dict[int, Measurement], identities: list[Identity]
) -> str:
    """Add one value's mean, error and replicates. Returns what that mean lacks, in words."""
    column = value.column
    having = {repeat: each for repeat, each in made.items() if each["values"][column] is not None}
    # The repeats without a value are the least separable ones, so the mean of a minority would say little.
    if 2 * len(having) < len(made):
        return ""
    numbers = [each["values"][column] for each in having.values()]
    combined.row[column] = median_low(numbers) if value.whole else _typical(numbers)
    errors = np.array([each["values"].get(f"{column}_se", np.nan) for each in having.values()], dtype=float)
    if len(having) == 1:
        combined.row[f"{column}_se"] = errors[0]
    elif value.may_have_interval:
        # A few repeats can agree by chance, but the mean is no surer than their random draws allow.
        with np.errstate(invalid="ignore"):
            variance = np.fmax(np.var(numbers, ddof=1), np.mean(errors**2))
        combined.row[f"{column}_se"] = math.sqrt(variance / len(having))

    kept = sum(1 - (each["left_out"] or 0) for each in having.values())
    if value.may_have_interval:
        combined.arrays[f"left_out/{column}"] = np.array([1 - kept / len(made)])
    if all(column in each["replicates"] for each in having.values()):
        replicates = Replicates.unpack(
            [text_to_array(each["replicates"][column]) for each in having.values()]
        )
        shares = np.mean(
            [[identities[repeat].shares.get(s, 1) for s in SOURCES] for repeat in having], axis=0
        )
        is_sampled = np.isin(SOURCES, identities[0].sampled)
        mean = mean_of_repeats(np.array(numbers), replicates, np.array(list(having)), shares, is_sampled)
        packed = combined.arrays[f"replicates/{column}"] = mean.pack()
        ends = Replicates.unpack(packed).interval(combined.row[column], value.ceiling or np.inf)
        combined.row[f"{column}_low"], combined.row[f"{column}_high"] = map(float, ends)

    shortfalls = [f"{len(having)} of {len(identities)} repeats"] * (len(having) < len(identities))
    if kept < len(having):
        shortfalls.append(f"{1 - kept / len(having):.1%} left out")
    return ", ".join(shortfalls)


def _combine_table(rows: dict[Hashable, Row], table: Table, made: dict[int, Measurement]) -> None:
    """Add a measure's columns to the rows of a table, which other measures may share."""
    n_index, found = len(table.index), {}  # type: ignore[var-annotated]
    for repeat, each in made.items():
        for entry in each["tables"].get(table.name, ()):
            index = (frozenset if table.unordered else tuple)(entry[:n_index])
            found.setdefault((repeat * table.each_repeat, index), []).append(entry)
    names = (*table.index, *table.columns)
    for place, entries in found.items():
        entry = entries[0]
        if len(entries) > 1:
            entry = [*entry[:n_index], *map(_typical, list(zip(*entries, strict=True))[n_index:])]
        row = rows.setdefault(place, {"repeat": place[0]} if table.each_repeat else {})
        row.update(zip(names, entry, strict=True))


def _typical(values: Sequence[Any]) -> Any:
    """The mean of numbers, or the median of counts. None if any is, as the rest would be biased."""
    if None in values:
        return None
    if len(set(values)) == 1 or not any(isinstance(value, float) for value in values):
        return median_low(values)
    return float(np.mean(values))


def _joined(messages: dict[str, str], measures: tuple[Measure, ...]) -> str | None:
    """One message for a row. It names the measures unless all say the same."""
    if len(messages) == len(measures) and len(set(messages.values())) == 1:
        return messages[measures[0].name]
    return " ".join(f"{name}: {message}" for name, message in messages.items()) or None
