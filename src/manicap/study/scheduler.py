"""The scheduler: it takes cells in turn, as memory allows, and has an executor measure what each lacks."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import NamedTuple

from manicap.data.cells import Cell
from manicap.errors import ManicapError
from manicap.parallel import check_stopping, thread_map
from manicap.progress import progress
from manicap.study.executors import Executor, ExecutorLost, Held
from manicap.study.ledger import Books, Ledger, Outcome
from manicap.study.measuring import Failure

MEMORY_BUDGET = 2 * 2**30  # of this machine, for the cells in flight, though one always is
_SAVE_AFTER = 1.0  # seconds


class _Waiting(NamedTuple):
    place: int
    held: Held
    ledger: Ledger


def run_cells(cells: Sequence[Cell], books: Books, executor: Executor) -> list[Outcome]:
    """Each cell's outcome, in order."""
    with progress("Measuring", len(cells)) as advance:
        return _Scheduler(cells, books, executor, advance).run()


class _Scheduler:
    """Each of some threads takes one cell after another.

    A thread that the memory budget has no room for stops taking cells, and helps inside the others' measures.
    """

    def __init__(
        self, cells: Sequence[Cell], books: Books, executor: Executor, advance: Callable[[int], None]
    ) -> None:
        self._cells, self._books, self._executor, self._advance = cells, books, executor, advance
        self._untaken = deque(range(len(cells)))
        self._outcomes: dict[int, Outcome] = {}
        self._stacks: dict[Hashable, list[_Waiting]] = {}  # only a card's one thread leaves cells here
        self._cell_bytes = executor.expected_bytes(cells)
        self._first_is_sized = threading.Event()
        self._caller, self._thread_numbers = threading.current_thread(), count(1)

    def run(self) -> list[Outcome]:
        n_threads = self._executor.n_threads
        thread_map(self._take_cells, range(min(n_threads, len(self._cells))), n_threads)
        while self._stacks:
            self._measure(self._stacks.popitem()[1])
        return [self._outcomes[place] for place in range(len(self._cells))]

    def _take_cells(self, _: int) -> None:
        # The caller's thread always goes on, because it alone cannot go and help the others.
        number = 0 if threading.current_thread() is self._caller else next(self._thread_numbers)
        try:
            if number:
                self._first_is_sized.wait()
            while not number or (number + 1) * self._cell_bytes <= MEMORY_BUDGET:
                check_stopping()
                try:
                    place = self._untaken.popleft()
                except IndexError:
                    return
                self._take(place)
        finally:
            self._first_is_sized.set()

    def _take(self, place: int) -> None:
        try:
            held = self._executor.hold(self._cells[place], digests=self._books.folder is not None)
            self._cell_bytes = max(self._cell_bytes, held.working_bytes)
        except ExecutorLost:
            raise
        except Exception as error:
            self._fail(place, error)
            return
        finally:
            self._first_is_sized.set()
        waiting = _Waiting(place, held, Ledger(self._cells[place].key, held.listing, self._books))
        if held.stack_size == 1:
            self._measure([waiting])
            return
        # Cells of one kind wait for each other, until they fill the card or the budget.
        self._stacks.setdefault(held.kind, []).append(waiting)
        n_bytes = {kind: len(stack) * stack[0].held.n_bytes for kind, stack in self._stacks.items()}
        if len(self._stacks[held.kind]) >= held.stack_size:
            self._measure(self._stacks.pop(held.kind))
        elif sum(n_bytes.values()) + held.n_bytes > MEMORY_BUDGET:
            self._measure(self._stacks.pop(max(n_bytes, key=n_bytes.__getitem__)))

    def _measure(self, stack: list[_Waiting]) -> None:
        """Measure whatever these cells of one kind still lack."""
        ledgers, saved = [each.ledger for each in stack], time.monotonic()
        errors: dict[int, Exception] = {}
        try:
            work = [(each.held, each.ledger.missing()) for each in stack]
            for index, task, found in self._executor.measure(work):
                try:  # a measurement of a file that has changed may be of neither the old nor the new
                    stack[index].held.check_unchanged()
                    ledgers[index].add(task, found)
                except ManicapError as error:
                    errors[index] = error
                if time.monotonic() > saved + _SAVE_AFTER:
                    saved = self._save(ledgers)
        finally:
            self._save(ledgers)
        for index, each in enumerate(stack):
            if index in errors:
                self._fail(each.place, errors[index])
            else:
                self._finish(each.place, each.ledger.close())

    def _save(self, ledgers: list[Ledger]) -> float:
        for ledger in ledgers:
            ledger.save()
        return time.monotonic()

    def _fail(self, place: int, error: Exception) -> None:
        self._finish(place, Outcome.failed(self._cells[place].key, self._books.plan, Failure.of(error)))

    def _finish(self, place: int, outcome: Outcome) -> None:
        self._outcomes[place] = outcome
        self._advance(1)
