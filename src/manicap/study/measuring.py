"""The measurements of a study: each measure on a stack of samples, as plain values that can be saved."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from manicap.data.stack import Stack
from manicap.errors import InputError, ManicapError
from manicap.measures.declaration import Measure
from manicap.study.plan import POINTS_PER_FEATURE, Plan
from manicap.study.tables import array_to_text, plain

PERMUTED = "permuted"

logger = logging.getLogger("manicap")


class Task(NamedTuple):
    """One measure on one sample, its labels true ("none"), "shuffled", or `PERMUTED` many times."""

    measure: str
    control: str
    repeat: int

    @classmethod
    def of(cls, measure: Measure, control: str, repeat: int) -> "Task":
        return cls(measure.name, control if measure.uses_labels else "none", repeat)

    def entry(self, plan: Plan) -> str:
        """Its name among saved measurements."""
        measure = plan.measure(self.measure)
        labels = plan.n_permutations if self.control == PERMUTED else self.control
        leads = self.control == "shuffled" and measure is plan.measures[0]
        return json.dumps([self.measure, measure.version, labels, leads, plan.keywords(measure, self.repeat)])


def tasks_of(plan: Plan, repeat: int) -> list[Task]:
    """Everything that is measured on one sample."""
    tasks = [Task.of(measure, control, repeat) for control in plan.controls for measure in plan.measures]
    # Samples of one cell overlap, so permuting each by itself would make their mean look too steady.
    if plan.n_permutations and repeat == 0:
        tasks.append(Task(next(measure.name for measure in plan.measures if measure.null), PERMUTED, 0))
    return list(dict.fromkeys(tasks))


class Failure(NamedTuple):
    """Why there is no measurement, as the `error` column gives it."""

    message: str
    of_input: bool  # if so, it would fail on any device

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, ManicapError):
            return cls(str(error), isinstance(error, InputError))
        logger.debug("A cell failed.", exc_info=error)
        if isinstance(error, MemoryError):
            return cls("There was not enough memory. Use fewer threads (n_jobs) or points (n_points).", False)
        if type(error).__name__ == "OutOfMemoryError":  # torch's, which may not be installed
            return cls(
                "The GPU has not enough memory. Use the device cpu, or fewer points (n_points).", False
            )
        return cls(f"{type(error).__name__}: {error}", False)


Measurement: TypeAlias = dict[str, Any]
Found: TypeAlias = Measurement | Failure


def measure(
    stack: Stack, tasks: Iterable[Task], plan: Plan, n_jobs: int | None
) -> Iterator[tuple[Task, list[Found]]]:
    """Each task's result in each cell. They depend on the manifolds and the plan, and on nothing else."""
    # A constant cell, as a sweep's first step often is, would otherwise have each measure halve the stack.
    parts = [(cells, stack.take(cells)) for cells in stack.sound_parts()]
    for task in tasks:
        found: dict[int, Found] = {}
        for cells, part in parts:
            found.update(zip(cells, _sparing_the_rest(partial(_run, task, plan, n_jobs), part), strict=True))
        yield task, [found[cell] for cell in range(stack.n_cells)]


def _sparing_the_rest(run: Callable[[Stack], list[Any]], stack: Stack) -> list[Found]:
    """Whatever goes wrong in one cell must not cost the others, so a stack that fails is halved."""
    try:
        return run(stack)
    except Exception as error:
        if stack.n_cells == 1:
            return [Failure.of(error)]
        logger.debug("A stack of %s cells failed: %r", stack.n_cells, error)
    halves = np.array_split(np.arange(stack.n_cells), 2)
    return [found for half in halves for found in _sparing_the_rest(run, stack.take(half))]


def _run(task: Task, plan: Plan, n_jobs: int | None, stack: Stack) -> list[Measurement]:
    measure, seed = plan.measure(task.measure), plan.seed(task.repeat)
    keywords = plan.keywords(measure, task.repeat) | {"n_jobs": n_jobs}
    shared: Measurement = {"device": str(stack.cloud.device)}
    if task.control == PERMUTED and measure.null:
        permuted = stack.permuted_codes([np.random.default_rng([seed, 2])] * plan.n_permutations)
        nulls = measure.null(stack, np.vstack([stack.codes, permuted]), **keywords)
        return [shared | {"null": array_to_text(values)} for values in nulls]
    if task.control == "shuffled":
        stack = stack.shuffled(rng=seed)
        if not _tests_control(measure, plan, stack):
            shared, stack = shared | {"replicates": {}}, replace(stack, sampled=())
    return [
        _as_measurement(measure, task.control, each) | shared for each in measure.function(stack, **keywords)
    ]


def _tests_control(measure: Measure, plan: Plan, stack: Stack) -> bool:
    """Whether the control gets replicates, which cost more than its values do.

    One test against the control is enough, so the default measures after the first go without. A score keeps
    them if the features are so few that the first measure may have no control.
    """
    is_score = any(value.role == "score" for value in measure.values)
    is_crowded = stack.n_points > POINTS_PER_FEATURE * stack.n_features
    return measure is plan.measures[0] or not measure.default or (is_score and is_crowded)


def _as_measurement(measure: Measure, control: str, result: Any) -> Measurement:
    """A measure's result as plain values, which are the same whether or not they have been saved since."""
    values, replicates = {}, {}
    for value in measure.values:
        attribute = value.attribute or value.column
        values[value.column] = getattr(result, attribute)
        if value.error:
            values[f"{value.column}_se"] = getattr(result, value.error)
        if attribute in result.replicates:
            replicates[value.column] = array_to_text(result.replicates[attribute].pack())
    floors = {value.floor for value in measure.values if hasattr(result, value.floor)}
    return {
        "values": {column: plain(number) for column, number in values.items()},
        "floors": {floor: plain(getattr(result, floor)) for floor in sorted(floors)},
        "replicates": replicates,
        "tables": {
            table.name: [list(map(plain, row)) for row in table.rows(result)]
            for table in measure.tables
            if table.of_control or control == "none"
        },
        **{name: plain(getattr(result, name, None)) for name in ("separable", "reason", "left_out")},
    }
