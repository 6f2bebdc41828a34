"""Running a study on this machine: cells on threads, or in stacks on a card, as memory allows."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from itertools import count

from manicap.data.cells import Cell, Key
from manicap.data.devices import WORKSPACE, choose_device, free_bytes, may_have_gpu
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import ManicapError
from manicap.parallel import thread_count, thread_map
from manicap.progress import progress
from manicap.study.ledger import Identity, Ledger, Outcome, Study, failed
from manicap.study.measuring import measure, samples
from manicap.study.plan import Plan
from manicap.tensors import Device

MEMORY_BUDGET = 2 * 2**30  # of the host, for the cells in flight, though one always is
MOST_IN_STACK = 512
_MATRICES_PER_CELL = 5  # of n × n doubles: the Gram matrix, its factors and the solver's inverse
_SAVE_AFTER = 1.0  # seconds

logger = logging.getLogger("manicap")


class _Stopped(Exception):
    """The study is ending, so these cells are left unfinished."""


def run_cells(cells: Sequence[Cell], study: Study, device: str) -> list[Outcome]:
    """Each cell's outcome, in order."""
    chosen = _choose_device(cells, study.plan, device)
    with progress("Measuring", len(cells)) as advance:
        outcomes = (
            _on_threads(cells, study, advance) if chosen == "cpu" else _on_card(cells, study, chosen, advance)
        )
    return [outcomes[index] for index in range(len(cells))]


def _choose_device(cells: Sequence[Cell], plan: Plan, device: str) -> Device:
    """Goes by the first cell that loads, which is not worth loading where there is no choice."""
    if device == "cpu" or (device == "auto" and not may_have_gpu()):
        return "cpu"
    for cell in cells:
        try:
            sample = next(samples(cell.load(), plan, []))
        except Exception:  # the cell's own turn reports it
            continue
        chosen = choose_device(device, sample.points, plan.cost(sample), len(cells) * plan.repeats)
        if chosen != "cpu":
            logger.info("Measuring on %s.", chosen)
        return chosen
    return "cpu"


def _on_threads(cells: Sequence[Cell], study: Study, advance: Callable[[int], None]) -> dict[int, Outcome]:
    """Each lane takes one cell after another.

    A lane that the budget has no room for closes, and its thread then helps inside the others' measures.
    """
    waiting, outcomes = deque(enumerate(cells)), {}
    costs = [max(cell.n_bytes for cell in cells)]
    sized = threading.Event()  # the other lanes open once the first cell's size is known
    stop, caller, numbers = threading.Event(), threading.current_thread(), count(1)

    def run(cell: Cell) -> Outcome:
        try:
            manifolds = cell.load()
            costs.append(_host_bytes(manifolds, study.plan))
        except Exception as error:
            return failed(cell.key, study.plan, error)
        finally:
            sized.set()
        return _measure_alike({cell.key: manifolds}, study, "cpu", stop)[0]

    def lane(_: int) -> None:
        # The caller's lane never closes, because its thread alone cannot go and help the others.
        number = 0 if threading.current_thread() is caller else next(numbers)
        try:
            if number:
                sized.wait()
            while not stop.is_set() and (not number or (number + 1) * max(costs) <= MEMORY_BUDGET):
                try:
                    index, cell = waiting.popleft()
                except IndexError:
                    return
                outcomes[index] = run(cell)
                advance(1)
        except _Stopped:
            return
        except BaseException as error:
            stop.set()
            if isinstance(error, KeyboardInterrupt):
                logger.info("Stopping when the measurements under way are done.")
            raise
        finally:
            sized.set()

    try:
        thread_map(lane, range(min(thread_count(study.n_jobs), len(cells))), study.n_jobs)
    finally:
        stop.set()
    return outcomes


def _on_card(
    cells: Sequence[Cell], study: Study, device: Device, advance: Callable[[int], None]
) -> dict[int, Outcome]:
    """Cells with the same labels and shape wait for each other, until they fill the card or the budget."""
    outcomes: dict[int, Outcome] = {}
    waiting: dict[Hashable, dict[int, Manifolds]] = {}
    room: dict[Hashable, int] = {}

    def run(kind: Hashable) -> None:
        alike = waiting.pop(kind)
        by_key = {cells[index].key: manifolds for index, manifolds in alike.items()}
        outcomes.update(zip(alike, _measure_alike(by_key, study, device, threading.Event()), strict=True))
        advance(len(alike))

    def held(kind: Hashable) -> int:
        return len(waiting[kind]) * next(iter(waiting[kind].values())).points.nbytes

    for index, cell in enumerate(cells):
        try:
            manifolds = cell.load()
        except Exception as error:
            outcomes[index] = failed(cell.key, study.plan, error)
            advance(1)
            continue
        points, kind = manifolds.points, _kind(manifolds)
        if kind not in room:
            needed = study.plan.cost(manifolds).card_bytes + 3 * points.nbytes
            room[kind] = min(MOST_IN_STACK, int(0.7 * (free_bytes(device) - WORKSPACE) / needed))
        waiting.setdefault(kind, {})[index] = manifolds
        if len(waiting[kind]) >= room[kind]:
            run(kind)
        elif sum(map(held, waiting)) + points.nbytes > MEMORY_BUDGET:
            run(max(waiting, key=held))
    for kind in list(waiting):
        run(kind)
    return outcomes


def _kind(manifolds: Manifolds) -> Hashable:
    """What the cells of a stack have in common. As text, the labels 1, 1.0 and True differ."""
    labelling = ascii(manifolds.names), manifolds.codes.tobytes()
    return labelling, manifolds.n_features, manifolds.points.shape, manifolds.points.dtype


def _measure_alike(
    cells: dict[Key, Manifolds], study: Study, device: Device, stop: threading.Event
) -> list[Outcome]:
    """Measure, as one stack, whatever these cells of the same labels and shape still lack."""
    plan, ledgers, saved = study.plan, [Ledger(key, study) for key in cells], time.monotonic()
    drawn = [samples(cells[ledger.outcome.key], plan, ledger.outcome.notices) for ledger in ledgers]
    try:
        for alike in zip(*drawn, strict=True):
            identities = thread_map(lambda sample: Identity.of(sample, study.folder), alike, study.n_jobs)
            missing = [ledger.open(identity) for ledger, identity in zip(ledgers, identities, strict=True)]
            if not (lacking := [index for index, tasks in enumerate(missing) if tasks]):
                continue
            tasks = dict.fromkeys(task for tasks in missing for task in tasks)
            stack = Stack.on(device, [alike[index] for index in lacking])
            for task, results in measure(stack, tasks, plan, study.n_jobs):
                for index, found in zip(lacking, results, strict=True):
                    ledgers[index].add(task, found)
                if time.monotonic() > saved + _SAVE_AFTER:
                    saved = _save(ledgers, study)
                if stop.is_set():
                    raise _Stopped
            del stack
    except (ManicapError, MemoryError, RuntimeError) as error:  # torch's lack of memory is the last
        return [failed(key, plan, error) for key in cells]
    finally:
        _save(ledgers, study)
    return [ledger.close() for ledger in ledgers]


def _save(ledgers: list[Ledger], study: Study) -> float:
    if study.folder:
        thread_map(Ledger.save, ledgers, study.n_jobs)
    return time.monotonic()


def _host_bytes(manifolds: Manifolds, plan: Plan) -> int:
    """Roughly the memory that measuring these takes."""
    return manifolds.points.nbytes + _MATRICES_PER_CELL * 8 * plan.size(manifolds).n_points ** 2
