"""Measuring on a Dask cluster. The client keeps the books, and workers get as little as will do.

That is a file's name where they can read it; else the points, or the inner products of a wide layer.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple
from uuid import uuid4

from manicap.data.cells import Cell
from manicap.data.devices import Cost, check_device, choose_device
from manicap.data.stack import Stack
from manicap.errors import InputError, ManicapError, needs_extra
from manicap.parallel import check_stopping, thread_count
from manicap.study.executors import Executor, ExecutorLost, Findings, Held, Work
from manicap.study.measuring import Failure, Found, Task
from manicap.study.plan import Plan
from manicap.study.samples import Listing, LoadedCell
from manicap.study.versions import current_versions

with needs_extra("cluster"):
    import distributed

_MOST_IN_FLIGHT = 512  # cells, each with a thread here that waits for it

logger = logging.getLogger("manicap")
_card_lock = threading.Lock()  # a worker's threads take turns on its card, whose memory each counts on
_submitting = threading.Lock()  # filters of warnings are shared by all threads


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


class _Parcel(NamedTuple):
    """A sample, and what a worker is to measure on it."""

    stack: Stack
    tasks: list[Task]
    cost: Cost


class ClusterExecutor(Executor):
    """Measures on a cluster's workers. Dask hands the cells of a lost worker to another."""

    def __init__(self, plan: Plan, n_jobs: int | None, device: str, client: distributed.Client) -> None:
        super().__init__(plan, n_jobs)
        self.n_threads = _MOST_IN_FLIGHT
        self._client, self._worker = client, _Worker(plan, device, n_jobs or 1)
        self._cores = threading.Semaphore(thread_count(n_jobs))  # for the work that stays on the client

    def expected_bytes(self, cells: Sequence[Cell]) -> int:
        return max((cell.n_bytes for cell in cells if not cell.portable), default=0)

    def hold(self, cell: Cell, *, digests: bool) -> Held:
        if cell.portable and (listing := self._call(partial(self._worker.list_samples, cell, digests))):
            return Held(cell, listing, None)
        with self._cores:
            held = super().hold(cell, digests=digests)
        return replace(held, working_bytes=held.n_bytes)

    def measure(self, work: Work) -> Findings:
        ((held, tasks),) = work
        if held.loaded:
            with self._cores:
                parcels, found = self._pack(held.loaded, tasks)
            call = partial(self._worker.measure, parcels)
        else:
            found, call = [], partial(self._worker.load_and_measure, held.cell, tasks)
        if left := [task for task in tasks if task not in dict(found)]:
            try:
                found += self._call(call)
            except ExecutorLost:
                raise
            except Exception as error:
                found += [(task, Failure.of(error)) for task in left]
        for task, each in found:
            yield 0, task, each

    def _pack(self, loaded: LoadedCell, tasks: list[Task]) -> tuple[list[_Parcel], list[tuple[Task, Found]]]:
        """What to send, and what was cheaper to measure here."""
        parcels, found = [], []
        for stack, some, cost in _parcels(loaded, tasks, self.plan):
            sent, light = some, stack
            if stack.cloud.is_wide and "features" not in stack.sampled:
                # A measure that reads the points stays here, with them.
                sent = [task for task in some if not self.plan.measure(task.measure).reads_points]
                try:
                    light = replace(stack, cloud=stack.cloud.without_points(self.n_jobs)) if sent else stack
                except InputError:  # each measure will say why
                    sent = []
            found += _measure_one(self, stack, [task for task in some if task not in sent])
            if sent:
                parcels.append(_Parcel(light, sent, cost))
        return parcels, found

    def _call(self, call: Callable[[], Any]) -> Any:
        """The result of a call on some worker."""
        future, done = _submit(self._client, call), threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            while not done.wait(0.2):
                check_stopping()
            return future.result()
        except distributed.KilledWorker as error:
            raise ManicapError(
                "Every worker that took this cell died. Give the workers more memory."
            ) from error
        except CancelledError as error:
            raise ExecutorLost(f"The Dask scheduler was lost, or cancelled the work ({error}).") from error
        finally:
            future.release()


class _Worker(NamedTuple):
    """What runs on the workers."""

    plan: Plan
    device: str
    n_jobs: int

    def list_samples(self, cell: Cell, digests: bool) -> Listing | None:
        """None if the cell does not load here, as when no disk is shared."""
        try:
            return LoadedCell(cell, self.plan).listing(digests=digests)
        except Exception:
            return None

    def load_and_measure(self, cell: Cell, tasks: list[Task]) -> list[tuple[Task, Found]]:
        return self.measure(_parcels(LoadedCell(cell, self.plan), tasks, self.plan))

    def measure(self, parcels: Iterable[_Parcel]) -> list[tuple[Task, Found]]:
        found = []
        for stack, tasks, cost in parcels:
            device = choose_device(self.device, None, cost)
            with nullcontext() if device == "cpu" else _card_lock:
                found += _measure_one(
                    Executor(self.plan, self.n_jobs, device, auto=self.device == "auto"), stack, tasks
                )
        return found


def _parcels(loaded: LoadedCell, tasks: list[Task], plan: Plan) -> Iterator[_Parcel]:
    for repeat, some in groupby(tasks, lambda task: task.repeat):
        sample = loaded.sample(repeat).manifolds
        yield _Parcel(Stack.on("cpu", [sample]), list(some), plan.cost(sample))


def _measure_one(executor: Executor, stack: Stack, tasks: list[Task]) -> list[tuple[Task, Found]]:
    def stack_on(device: Any, _: slice) -> Stack:
        return replace(stack, cloud=stack.cloud.moved(device))

    return [(task, found) for _, task, found in executor.measure_stack(stack_on, 1, tasks)]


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
    with _submitting, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(call, key=f"manicap-{uuid4().hex}")
