"""Measuring one cell: each sample of it, under each control, with each measure."""

import json
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from manicap.data.cells import Key
from manicap.data.manifolds import Manifolds
from manicap.errors import ManicapError
from manicap.study.plan import MEASURES, Plan
from manicap.study.repeats import combine, combine_by_label
from manicap.study.store import Record
from manicap.study.tables import Row, plain, to_rows

logger = logging.getLogger("manicap")


class Context(NamedTuple):
    """What all the cells of a running study share."""

    plan: Plan
    folder: Path | None
    n_jobs: int | None
    stop: threading.Event
    made: set[tuple[Path | None, str]]  # this study's own measurements, which equal cells share


@dataclass
class Outcome:
    """One cell's rows of the three tables, and what the user should hear about it."""

    key: Key
    table: list[Row] = field(default_factory=list)
    per_manifold: list[Row] = field(default_factory=list)
    curves: list[Row] = field(default_factory=list)
    inseparable: dict[str, str] = field(default_factory=dict)  # the reason, by control
    notices: list[str] = field(default_factory=list)
    n_reused: int = 0
    n_computed: int = 0


class Stopped(Exception):
    """The study is ending, so this cell is left unfinished."""


def failed(key: Key, plan: Plan, error: Exception) -> Outcome:
    """The outcome of a cell whose manifolds could not be had."""
    return Outcome(key, [key._asdict() | {"control": c, "error": _describe(error)} for c in plan.controls])


def measure_cell(key: Key, manifolds: Manifolds, context: Context) -> Outcome:
    """All the rows of one cell. They depend on the manifolds and the plan, and on nothing else."""
    plan, outcome = context.plan, Outcome(key)
    by_control: dict[str, list[Row]] = {control: [] for control in plan.controls}
    try:
        for repeat, sample in enumerate(_samples(manifolds, plan, outcome.notices)):
            for control, row in _measure_sample(sample, repeat, context, outcome):
                by_control[control].append(row)
    except ManicapError as error:
        return failed(key, plan, error)
    for control, rows in by_control.items():
        row = key._asdict() | {"control": control} | combine(rows)
        outcome.table.append(row | ({"n_repeats": len(rows)} if plan.repeats > 1 else {}))
    if plan.repeats > 1:
        outcome.per_manifold = combine_by_label(outcome.per_manifold)
    return outcome


def _samples(manifolds: Manifolds, plan: Plan, notices: list[str]) -> Iterator[Manifolds]:
    """The rows chosen depend only on the labels and the seed, so every layer gets the same ones."""
    if not plan.subsamples:
        yield manifolds
        return
    eligible = manifolds.sizes[manifolds.sizes >= (plan.n_points or 1)]
    if n_small := manifolds.n_manifolds - len(eligible):
        notices.append(
            f"Left out {n_small} of the {manifolds.n_manifolds} manifolds, for having fewer than "
            f"{plan.n_points} points."
        )
    for repeat in range(plan.repeats):
        sample = manifolds.subsample(
            n_manifolds=plan.n_manifolds, n_points=plan.n_points, rng=plan.seed(repeat)
        )
        yield sample
        if plan.repeats > 1 and sample.n_points == eligible.sum():
            notices.append(
                f"A sample takes all {sample.n_points:,} points, so there is nothing to resample: "
                "they were measured once. For error bars, ask for fewer points or manifolds."
            )
            return


def _measure_sample(
    sample: Manifolds, repeat: int, context: Context, outcome: Outcome
) -> Iterator[tuple[str, Row]]:
    """Yield each control's values, and add the rest to `outcome`."""
    plan, record, shared = context.plan, Record(sample, context.folder), sample.cached()
    for control in plan.controls:
        manifolds = shared if control == "none" else shared.shuffled(rng=plan.seed(repeat))
        keys = outcome.key._asdict() | {"control": control}
        row: Row = {name: getattr(sample, name) for name in ("n_manifolds", "n_points", "n_features")}
        row["lower_bound"] = 2 * sample.n_manifolds / sample.n_points
        errors = {}
        for name in plan.measures:
            if context.stop.is_set():
                raise Stopped
            options = plan.options(name, repeat)
            entry = json.dumps([name, control if MEASURES[name].uses_labels else "none", options])
            if entry not in record.finished:
                try:
                    result = MEASURES[name].function(manifolds, **options, n_jobs=context.n_jobs)
                except Exception as error:  # whatever it is, it must not cost the other cells
                    errors[name] = _describe(error)
                    continue
                context.made.add((record.path, entry))
                record.add(entry, _plain_result(name, result))
                outcome.n_computed += 1
            outcome.n_reused += (record.path, entry) not in context.made
            found = record.finished[entry]
            row |= found["values"]
            outcome.per_manifold += [keys | each for each in found["per_manifold"]]
            outcome.curves += [keys | {"repeat": repeat} | each for each in found["curve"]]
            if found["reason"]:
                outcome.inseparable.setdefault(control, found["reason"])
        yield control, row | {"error": _joined(errors, plan)}


def _plain_result(name: str, result: Any) -> dict[str, Any]:
    """A measure's result as plain values, which are the same whether or not they have been saved since."""
    values = {column: plain(getattr(result, source)) for column, source in MEASURES[name].columns.items()}
    found: Row = {
        "values": values,
        "per_manifold": [],
        "curve": [],
        "reason": getattr(result, "reason", None),
    }
    if hasattr(result, "per_manifold"):
        labelled = zip(result.per_manifold.index, to_rows(result.per_manifold), strict=True)
        found["per_manifold"] = [{"label": plain(label)} | row for label, row in labelled]
    if hasattr(result, "separable_fractions"):
        curve = zip(result.dimensions.tolist(), result.separable_fractions.tolist(), strict=True)
        found["curve"] = [{"dimension": size, "separable_fraction": fraction} for size, fraction in curve]
    return found


def _joined(errors: dict[str, str], plan: Plan) -> str | None:
    """One message for a row. It names the measures unless all failed alike."""
    if len(errors) == len(plan.measures) and len(set(errors.values())) == 1:
        return errors[plan.measures[0]]
    return " ".join(f"{name}: {message}" for name, message in errors.items()) or None


def _describe(error: Exception) -> str:
    if isinstance(error, ManicapError):
        return str(error)
    logger.debug("A cell failed.", exc_info=error)
    if isinstance(error, MemoryError):
        return "There was not enough memory. Use fewer threads (n_jobs) or fewer points (n_points)."
    return f"{type(error).__name__}: {error}"
