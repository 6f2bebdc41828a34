"""Executors: where a study's cells are loaded and measured. Here, this machine's threads or its card."""

import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from manicap.data.cells import Cell
from manicap.data.devices import WORKSPACE, card_failed, choose_device, free_bytes, may_have_gpu
from manicap.data.stack import Stack
from manicap.errors import ManicapError
from manicap.parallel import check_stopping, thread_count
from manicap.study.measuring import Failure, Found, Task, measure
from manicap.study.plan import Plan
from manicap.study.samples import Listing, LoadedCell
from manicap.tensors import Device

MOST_IN_STACK = 512
_MATRICES_PER_CELL = 5  # of n × n doubles: the Gram matrix, its factors and the solver's inverse

logger = logging.getLogger("manicap")


class ExecutorLost(ManicapError):
    """No cell can be measured any more, so the study ends."""


@dataclass
class Held:
    """A cell that an executor is ready to measure. `loaded` is None if only a worker has loaded it."""

    cell: Cell
    listing: Listing
    loaded: LoadedCell | None
    n_bytes: int = 0  # of this machine's memory, while it waits
    working_bytes: int = 0  # and while it is measured
    kind: Hashable = None  # cells of one kind can be stacked
    stack_size: int = 1

    def check_unchanged(self) -> None:
        """Raise if a file that the cell comes from has been saved again."""
        for stamp in self.loaded.stamps if self.loaded else self.cell.stamps:
            stamp.check()


#: Cells of one kind, each with the tasks that it lacks; and what is found, by a cell's place among them.
Work: TypeAlias = list[tuple[Held, list[Task]]]
Findings: TypeAlias = Iterator[tuple[int, Task, Found]]


class Executor:
    """Measures on this machine: a cell on each thread, or a stack of cells at a time on a card."""

    def __init__(self, plan: Plan, n_jobs: int | None, device: Device = "cpu", *, auto: bool = False) -> None:
        self.plan, self.n_jobs, self.device = plan, n_jobs, device
        self.n_threads = thread_count(n_jobs) if device == "cpu" else 1  # that take cells
        self._may_fall_back = auto

    @classmethod
    def chosen(cls, cells: Sequence[Cell], plan: Plan, n_jobs: int | None, device: str) -> "Executor":
        """Goes by the first cell that loads, which is not worth loading where there is no choice."""
        if device == "cpu" or (device == "auto" and not may_have_gpu()):
            return cls(plan, n_jobs)
        for cell in cells:
            try:
                manifolds = cell.load()
            except Exception:  # the cell's own turn reports it
                continue
            card = choose_device(device, manifolds.points, plan.cost(manifolds), len(cells) * plan.n_repeats)
            if card != "cpu":
                logger.info("Measuring on %s.", card)
            return cls(plan, n_jobs, card, auto=device == "auto")
        return cls(plan, n_jobs)

    def expected_bytes(self, cells: Sequence[Cell]) -> int:
        """The memory that one cell takes here, as far as is known before any is loaded."""
        return max(cell.n_bytes for cell in cells)

    def hold(self, cell: Cell, *, digests: bool) -> Held:
        loaded = LoadedCell(cell, self.plan)
        manifolds = loaded.manifolds
        n_bytes, matrices = manifolds.points.nbytes, 8 * self.plan.size(manifolds).n_points ** 2
        listing = loaded.listing(digests=digests)
        held = Held(cell, listing, loaded, n_bytes, n_bytes + _MATRICES_PER_CELL * matrices)
        if self.device != "cpu":
            needed = self.plan.cost(manifolds).card_bytes + 3 * n_bytes
            room = int(0.7 * (free_bytes(self.device) - WORKSPACE) / needed)
            held.kind, held.stack_size = loaded.kind, max(1, min(MOST_IN_STACK, room))
        return held

    def measure(self, work: Work) -> Findings:
        for repeat in sorted({task.repeat for _, tasks in work for task in tasks}):
            # Cells are shuffled alike only if their points have the same copies.
            stacks: dict[Hashable, list[int]] = {}
            for place, (held, tasks) in enumerate(work):
                if held.loaded and any(task.repeat == repeat for task in tasks):
                    copies = held.loaded.sample(repeat).manifolds.originals.tobytes()
                    stacks.setdefault(place if self.device == "cpu" else copies, []).append(place)
            for places in stacks.values():
                lacking = (task for place in places for task in work[place][1] if task.repeat == repeat)
                samples = [
                    held.loaded.sample(repeat).manifolds for p in places if (held := work[p][0]).loaded
                ]

                def stack_on(device: Device, some: slice, samples: list = samples) -> Stack:
                    return Stack.on(device, samples[some])

                for index, task, found in self.measure_stack(
                    stack_on, len(samples), list(dict.fromkeys(lacking))
                ):
                    yield places[index], task, found

    def measure_stack(
        self, stack_on: Callable[[Device, slice], Stack], n_cells: int, tasks: list[Task]
    ) -> Findings:
        """Run the tasks on the stack that `stack_on` puts on a device, or on the CPU if "auto"'s fails."""
        device = self.device
        for task, results in self._attempt(stack_on, device, slice(n_cells), tasks):
            for index, found in enumerate(results):
                if (
                    isinstance(found, Failure)
                    and not found.of_input
                    and device != "cpu"
                    and self._may_fall_back
                ):
                    ((_, (again,)),) = self._attempt(stack_on, "cpu", slice(index, index + 1), [task])
                    if not isinstance(again, Failure) and self.device != "cpu":
                        card_failed(device, RuntimeError(found.message))
                        self.device = "cpu"
                    found = again
                yield index, task, found

    def _attempt(
        self, stack_on: Callable[[Device, slice], Stack], device: Device, cells: slice, tasks: list[Task]
    ) -> Iterator[tuple[Task, list[Found]]]:
        left = list(tasks)
        try:
            for task, results in measure(stack_on(device, cells), tasks, self.plan, self.n_jobs):
                left.remove(task)
                yield task, results
                check_stopping()
        except Exception as error:  # the stack could not even be put together
            for task in left:
                yield task, [Failure.of(error)] * len(range(cells.stop)[cells])
