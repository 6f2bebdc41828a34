"""The one level of parallelism: our own threads, over pieces of work whose bounds never depend on them.

BLAS stays on one thread meanwhile. Its own threads would round differently for each thread count, and
stall badly when the cores are busy.
"""

import os
import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from manicap.errors import check_count

Item = TypeVar("Item")
Value = TypeVar("Value")


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread until the last user leaves, since the setting is shared by the process."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = self._blas.limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
_cores = cache(joblib.cpu_count)


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` as a number. None and -1 mean every core that this process may use."""
    return _cores() if n_jobs is None or n_jobs == -1 else check_count("n_jobs", n_jobs)


@cache
def _helpers(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads - 1, thread_name_prefix="manicap")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


class Stopped(BaseException):
    """Unwinds work whose job has failed or been interrupted on another thread.

    Like KeyboardInterrupt, it passes through `except Exception`. The `thread_map` in which the trouble began
    raises the cause in its place.
    """


@dataclass
class _Job:
    """One call of `thread_map`, inside the `outer` one."""

    outer: "_Job | None"
    failure: BaseException | None = None

    def fail(self, error: BaseException) -> None:
        # Ctrl-C outranks any error, and any error outranks the `Stopped` that it causes.
        if isinstance(self.failure, Stopped | None) or isinstance(error, KeyboardInterrupt):
            self.failure = error


_current_job: ContextVar[_Job | None] = ContextVar("job", default=None)


def check_stopping() -> None:
    """Raise `Stopped` if any `thread_map` that this work is part of has failed or been interrupted.

    Only the main thread hears Ctrl-C, so a long loop must call this now and then. `thread_map` does before
    each item, and every kernel does before it runs.
    """
    job = _current_job.get()
    while job is not None:
        if job.failure is not None:
            raise Stopped
        job = job.outer


@serial_blas
def thread_map(function: Callable[[Item], Value], items: Iterable[Item], n_jobs: int | None) -> list[Value]:
    """`[function(item) for item in items]` on up to `n_jobs` threads.

    The caller works too, and idle helpers join in. So calls may nest, and share the `n_jobs` threads. The
    first error, or Ctrl-C, stops the other items and all the work nested in them.
    """
    queue = list(enumerate(items))[::-1]
    values: list[Any] = [None] * len(queue)
    job = _Job(_current_job.get())

    def work() -> None:
        before = _current_job.set(job)
        try:
            while True:
                check_stopping()
                try:
                    index, item = queue.pop()
                except IndexError:
                    return
                values[index] = function(item)
        except BaseException as error:
            job.fail(error)
        finally:
            _current_job.reset(before)

    n_threads = thread_count(n_jobs)
    offer = weakref.proxy(work)  # a cancelled offer stays in the pool's queue, and must keep no data alive
    helpers = []
    try:
        for _ in range(min(n_threads, len(queue)) - 1):
            helpers.append(_helpers(n_threads).submit(offer))
        work()
        _wait_for(helpers)
    except KeyboardInterrupt as interrupt:  # it came while this thread had no item
        job.fail(interrupt)
        _wait_for(helpers)
    if job.failure is None:
        return values
    queue.clear()
    try:
        raise job.failure
    finally:
        job.failure = None  # its traceback holds `job`, and that cycle would keep the failed work's arrays


def _wait_for(helpers: list[Future[None]]) -> None:
    if started := [helper for helper in helpers if not helper.cancel()]:
        wait(started)


def split(total: int, most: int) -> list[slice]:
    """The fewest nearly equal slices of at most `most` items that cover `range(total)`."""
    count = max(1, -(-total // max(1, most)))
    return [slice(*bounds) for bounds in pairwise(total * part // count for part in range(count + 1))]
