"""The measurements of a study: which samples a cell has, and each measure on a stack of them."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import ManicapError
from manicap.measures.meanfield import PER_MANIFOLD
from manicap.study.plan import MEASURES, Plan
from manicap.study.tables import Row, plain

Found: TypeAlias = Row | str  # a measurement as plain values, or why there is none

logger = logging.getLogger("manicap")


class Task(NamedTuple):
    """One measure on one sample."""

    measure: str
    control: str
    repeat: int

    @classmethod
    def of(cls, measure: str, control: str, repeat: int) -> "Task":
        return cls(measure, control if MEASURES[measure].uses_labels else "none", repeat)

    def entry(self, plan: Plan) -> str:
        """Its name among saved measurements."""
        return json.dumps([self.measure, self.control, plan.options(self.measure, self.repeat)])


def samples(manifolds: Manifolds, plan: Plan, notices: list[str]) -> Iterator[Manifolds]:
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


def measure(
    stack: Stack, tasks: Iterable[Task], plan: Plan, n_jobs: int | None
) -> Iterator[tuple[Task, list[Found]]]:
    """Each task's result in each cell. They depend on the manifolds and the plan, and on nothing else."""
    # A constant cell, as a sweep's first step often is, would otherwise have each measure halve the stack.
    parts = [(cells, stack.take(cells)) for cells in stack.sound_parts()]
    for task in tasks:
        options = plan.options(task.measure, task.repeat)
        function = partial(MEASURES[task.measure].function, **options, n_jobs=n_jobs)
        found: dict[int, Found] = {}
        for cells, part in parts:
            labelled = part if task.control == "none" else part.shuffled(rng=plan.seed(task.repeat))
            found.update(zip(cells, _sparing_the_rest(function, labelled, task.measure), strict=True))
        yield task, [found[cell] for cell in range(stack.n_cells)]


def _sparing_the_rest(function: Callable[[Stack], list[Any]], stack: Stack, name: str) -> list[Found]:
    """Whatever goes wrong in one cell must not cost the others, so a stack that fails is halved."""
    try:
        return [_plain_result(name, result) for result in function(stack)]
    except Exception as error:
        if stack.n_cells == 1:
            return [describe(error)]
        logger.debug("A stack of %s cells failed: %r", stack.n_cells, error)
    halves = np.array_split(np.arange(stack.n_cells), 2)
    return [found for half in halves for found in _sparing_the_rest(function, stack.take(half), name)]


def _plain_result(name: str, result: Any) -> Row:
    """A measure's result as plain values, which are the same whether or not they have been saved since."""
    curve = []
    if hasattr(result, "separable_fractions"):
        curve = list(zip(result.dimensions.tolist(), result.separable_fractions.tolist(), strict=True))
    rows = getattr(result, "rows", ())
    return {
        "values": {column: plain(getattr(result, field)) for column, field in MEASURES[name].columns.items()},
        "per_manifold": [dict(zip(PER_MANIFOLD, map(plain, row), strict=True)) for row in rows],
        "curve": [{"dimension": size, "separable_fraction": fraction} for size, fraction in curve],
        "reason": getattr(result, "reason", None),
    }


def describe(error: Exception) -> str:
    """An error as the `error` column gives it."""
    if isinstance(error, ManicapError):
        return str(error)
    logger.debug("A cell failed.", exc_info=error)
    if isinstance(error, MemoryError):
        return "There was not enough memory. Use fewer threads (n_jobs) or fewer points (n_points)."
    if type(error).__name__ == "OutOfMemoryError":  # torch's, which may not be installed
        return "The GPU has not enough memory. Use the device cpu, or fewer points (n_points)."
    return f"{type(error).__name__}: {error}"
