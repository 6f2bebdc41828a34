"""Running a study on a Dask cluster. The client keeps the books, and workers get as little as will do.

That is a file's name where they can read it; else the points, or the inner products of a wide layer.
"""

import logging
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

from manicap.data.cells import Cell
from manicap.data.devices import Cost, check_device, choose_device
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError, ManicapError, needs_extra
from manicap.progress import progress
from manicap.study.ledger import Identity, Ledger, Outcome, Study, failed
from manicap.study.measuring import Found, Task, measure, samples
from manicap.study.plan import MEASURES, Plan
from manicap.study.results import current_versions

with needs_extra("cluster"):
    import distributed

_IN_FLIGHT = 2**32  # bytes that the scheduler holds for us at most, though one cell's always
_LEAST_QUEUE = 32  # cells, so that a cluster that grows with demand sees some

Measured: TypeAlias = list[tuple[Task, list[Found]]]
Steps: TypeAlias = Generator[tuple[Callable[[], Any], int], Any, Outcome]  # yields calls, with their bytes

logger = logging.getLogger("manicap")
_card_lock = threading.Lock()  # a worker's threads take turns on its card, whose memory each counts on


@contextmanager
def connected(scheduler: Any, device: str) -> Iterator[distributed.Client]:
    """A client whose workers can use `device`, for an address, a cluster, or a client, which is left open."""
    with ExitStack() as held:
        try:
            given = isinstance(scheduler, distributed.Client)
            client = (
                scheduler
                if given
                else held.enter_context(distributed.Client(scheduler, set_as_default=False))
            )
        except (OSError, TypeError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler!r} ({error}). Give the address that "
                "`dask scheduler` prints, such as tcp://node1:8786, or a Client."
            ) from error
        _check_workers(client)
        _submit(client, partial(check_device, device)).result()
        yield client


def run_cells(cells: Sequence[Cell], study: Study, device: str, client: distributed.Client) -> list[Outcome]:
    """Each cell's outcome, in order. Dask hands the cells of a lost worker to another."""
    worker = _Worker(study.plan, device, study.n_jobs or 1)
    waiting, outcomes, finished = deque(enumerate(cells)), {}, distributed.as_completed(loop=client.loop)
    flying: dict[distributed.Future, tuple[int, Steps, int]] = {}

    def go_on(index: int, steps: Steps, last: distributed.Future | None) -> None:
        try:
            call, n_bytes = steps.send(last and last.result())
        except StopIteration as end:
            outcomes[index] = end.value
        except CancelledError as error:
            raise ManicapError(f"The Dask scheduler was lost, or cancelled the work ({error}).") from error
        except distributed.KilledWorker:
            died = ManicapError("Every worker that took this cell died. Give the workers more memory.")
            outcomes[index] = failed(cells[index].key, study.plan, died)
        except Exception as error:
            if last is None or last.status != "error":  # no worker's, but ours, such as a full disk
                raise
            outcomes[index] = failed(cells[index].key, study.plan, error)
        else:
            future = _submit(client, call)
            flying[future] = index, steps, n_bytes
            finished.add(future)
            return
        advance(1)

    with progress("Measuring", len(cells)) as advance:
        try:
            while waiting or flying:
                room = max(_LEAST_QUEUE, 2 * sum(client.nthreads().values()))
                while (
                    waiting and len(flying) < room and sum(each[2] for each in flying.values()) < _IN_FLIGHT
                ):
                    index, cell = waiting.popleft()
                    go_on(index, _steps(cell, study, worker), None)
                    if finished.has_ready():
                        break
                for future in finished.next_batch(block=bool(flying)):
                    go_on(*flying.pop(future)[:2], future)
        finally:
            for future in flying:
                future.release()
    return [outcomes[index] for index in range(len(cells))]


def _check_workers(client: distributed.Client) -> None:
    if not client.nthreads():
        logger.info("Waiting for the first worker.")
    try:
        theirs = _submit(client, current_versions).result()["manicap"]
    except Exception as error:
        raise ManicapError(f"The cluster cannot run manicap ({error}). Install it there.") from error
    if theirs != (ours := current_versions()["manicap"]):
        raise ManicapError(f"The workers have manicap {theirs}, but this is {ours}. Install the same there.")


def _submit(client: distributed.Client, call: Callable[[], Any]) -> distributed.Future:
    # Data goes inside the task, where it outlives a worker. Scattered data, which Dask advises, would not.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(call, key=f"manicap-{uuid4().hex}")


def _steps(cell: Cell, study: Study, worker: "_Worker") -> Steps:
    """The calls to workers that measure one cell."""
    ledger, measured = Ledger(cell.key, study), []
    seen = (yield partial(worker.identify, cell.load, study.folder), 0) if cell.portable else None
    if seen:
        identities, ledger.outcome.notices = seen
        if any(missing := [ledger.open(identity) for identity in identities]):
            measured = yield partial(worker.load_and_measure, cell.load, missing), 0
    else:
        try:
            parcels, measured = _pack(cell.load(), ledger, study)
        except Exception as error:
            return failed(cell.key, study.plan, error)
        if parcels:
            n_bytes = sum(parcel.stack.cloud.n_bytes for parcel in parcels)
            measured += yield partial(worker.measure, parcels), n_bytes
    for task, (found,) in measured:
        ledger.add(task, found)
    ledger.save()
    return ledger.close()


class _Parcel(NamedTuple):
    stack: Stack
    tasks: list[Task]
    cost: Cost


def _pack(manifolds: Manifolds, ledger: Ledger, study: Study) -> tuple[list[_Parcel], Measured]:
    """What to send, and what was cheaper to measure here."""
    parcels: list[_Parcel] = []
    measured: Measured = []
    for sample in samples(manifolds, study.plan, ledger.outcome.notices):
        tasks, stack = ledger.open(Identity.of(sample, study.folder)), Stack.on("cpu", [sample])
        there, light = tasks, stack
        if stack.cloud.is_wide:
            # A measure that reads the points stays here, with them.
            there = [task for task in tasks if not MEASURES[task.measure].reads_points]
            try:
                light = replace(stack, cloud=stack.cloud.without_points(study.n_jobs)) if there else stack
            except InputError:  # each measure will say why
                there = []
        measured += measure(stack, [task for task in tasks if task not in there], study.plan, study.n_jobs)
        if there:
            parcels.append(_Parcel(light, there, study.plan.cost(sample)))
    return parcels, measured


class _Worker(NamedTuple):
    """What runs on the workers."""

    plan: Plan
    device: str
    n_jobs: int

    def identify(self, load: Callable[[], Manifolds], folder: Path | None) -> Any:
        """The samples and notices of a cell, or None if it does not load here, as when no disk is shared."""
        notices: list[str] = []
        try:
            return [Identity.of(sample, folder) for sample in samples(load(), self.plan, notices)], notices
        except Exception:
            return None

    def load_and_measure(self, load: Callable[[], Manifolds], missing: list[list[Task]]) -> Measured:
        drawn = zip(samples(load(), self.plan, []), missing, strict=True)
        return self.measure(_Parcel(Stack.on("cpu", [s]), tasks, self.plan.cost(s)) for s, tasks in drawn)

    def measure(self, parcels: Iterable[_Parcel]) -> Measured:
        measured: Measured = []
        for stack, tasks, cost in parcels:
            device = choose_device(self.device, None, cost)
            with nullcontext() if device == "cpu" else _card_lock:
                moved = replace(stack, cloud=stack.cloud.moved(device))
                measured += measure(moved, tasks, self.plan, self.n_jobs)
        return measured
