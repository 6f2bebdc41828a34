"""Spreading cells over threads, with as many in memory at once as their size allows."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from manicap.data.cells import Cell
from manicap.data.manifolds import Manifolds
from manicap.parallel import thread_count, thread_map
from manicap.progress import progress
from manicap.study.measuring import Context, Outcome, Stopped, failed, measure_cell
from manicap.study.plan import Plan

MEMORY_BUDGET = 2 * 2**30  # for the cells in flight, though one always is
_MATRICES_PER_CELL = 5  # of n × n doubles: the Gram matrix, its factors and the solver's inverse

logger = logging.getLogger("manicap")


def run_cells(cells: Sequence[Cell], plan: Plan, folder: Path | None, n_jobs: int | None) -> list[Outcome]:
    """Each cell's outcome, in order.

    Each lane takes one cell after another. A lane that the budget has no room for closes, and its thread
    then helps inside the measures of the other lanes.
    """
    context = Context(plan, folder, n_jobs, threading.Event(), set())
    waiting, outcomes = deque(enumerate(cells)), {}
    costs = [max(cell.n_bytes for cell in cells)]
    sized = threading.Event()  # the other lanes open once the first cell's size is known
    caller, numbers = threading.current_thread(), count(1)

    def run(cell: Cell) -> Outcome:
        try:
            manifolds = cell.load()
            costs.append(_cost(manifolds, plan))
        except Exception as error:
            return failed(cell.key, plan, error)
        finally:
            sized.set()
        return measure_cell(cell.key, manifolds, context)

    def lane(_: int) -> None:
        # The caller's lane never closes, because its thread alone cannot go and help the others.
        number = 0 if threading.current_thread() is caller else next(numbers)
        try:
            if number:
                sized.wait()
            while not context.stop.is_set() and (not number or (number + 1) * max(costs) <= MEMORY_BUDGET):
                try:
                    index, cell = waiting.popleft()
                except IndexError:
                    return
                outcomes[index] = run(cell)
                advance(1)
        except Stopped:
            return
        except BaseException as error:
            context.stop.set()
            if isinstance(error, KeyboardInterrupt):
                logger.info("Stopping when the measurements under way are done.")
            raise
        finally:
            sized.set()

    with progress("Measuring", len(cells)) as advance:
        try:
            thread_map(lane, range(min(thread_count(n_jobs), len(cells))), n_jobs)
        finally:
            context.stop.set()
    return [outcomes[index] for index in range(len(cells))]


def _cost(manifolds: Manifolds, plan: Plan) -> int:
    """Roughly the bytes that measuring these takes."""
    largest = plan.n_points or int(manifolds.sizes.max())
    n_points = min(manifolds.n_points, (plan.n_manifolds or manifolds.n_manifolds) * largest)
    return manifolds.points.nbytes + _MATRICES_PER_CELL * 8 * n_points**2
