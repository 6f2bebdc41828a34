"""One cell's account: which measurements it still lacks, and the rows that they make."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from manicap.data.keys import Key
from manicap.study.measuring import PERMUTED, Failure, Found, Task, tasks_of
from manicap.study.plan import Plan
from manicap.study.repeats import Combined, combine
from manicap.study.samples import Listing
from manicap.study.store import Record
from manicap.study.tables import text_to_array


class Books(NamedTuple):
    """What the ledgers of a running study share."""

    plan: Plan
    folder: Path | None
    made: set[tuple[Path | None, str]]  # this study's own measurements, which equal cells share


@dataclass(eq=False)
class Outcome:
    """One cell's results by control, and what the user should hear about it."""

    key: Key
    by_control: dict[str, Combined]
    notices: list[str] = field(default_factory=list)
    sampled: tuple[str, ...] = ()
    devices: set[str] = field(default_factory=set)
    n_reused: int = 0
    n_computed: int = 0

    @classmethod
    def failed(cls, key: Key, plan: Plan, failure: Failure) -> "Outcome":
        """The outcome of a cell whose manifolds could not be had."""
        return cls(key, {control: Combined({"error": failure.message}) for control in plan.controls})


class Ledger:
    """`add` what is `missing`, and `close`."""

    def __init__(self, key: Key, listing: Listing, books: Books) -> None:
        self._books, self._plan, self._identities = books, books.plan, listing.identities
        self._records = [Record(books.folder, identity.digest) for identity in listing.identities]
        self._entries = {
            task: task.entry(self._plan)
            for repeat in range(len(self._records))
            for task in tasks_of(self._plan, repeat)
        }
        self._failures: dict[Task, Failure] = {}
        self._outcome = Outcome(key, {}, listing.notices, listing.identities[0].sampled)
        self._outcome.n_reused = sum(
            entry in record.finished and (record.path, entry) not in books.made
            for task, entry in self._entries.items()
            for record in [self._records[task.repeat]]
        )

    def missing(self) -> list[Task]:
        """The tasks without a measurement, in the order of their repeats."""
        return [task for task in self._entries if self._found(task) is None]

    def add(self, task: Task, found: Found) -> None:
        record, entry = self._records[task.repeat], self._entries[task]
        if isinstance(found, Failure):
            self._failures[task] = found
        elif entry not in record.finished:
            self._books.made.add((record.path, entry))
            record.add(entry, found)
            self._outcome.n_computed += 1

    def save(self) -> None:
        for record in self._records:
            record.save()

    def close(self) -> Outcome:
        plan, outcome, repeats = self._plan, self._outcome, range(len(self._records))
        found = {task: each for task in self._entries if (each := self._found(task))}
        outcome.devices = {each["device"] for each in found.values() if not isinstance(each, Failure)}
        for control in plan.controls:
            by_measure = [[found[Task.of(m, control, repeat)] for repeat in repeats] for m in plan.measures]
            outcome.by_control[control] = combine(plan, self._identities, by_measure)
        for permuted in (each for task, each in found.items() if task.control == PERMUTED):
            true = outcome.by_control["none"]
            if isinstance(permuted, Failure):
                true.row["error"] = true.row["error"] or f"permutations: {permuted.message}"
            else:
                true.arrays["null"] = text_to_array(permuted["null"])
        return outcome

    def _found(self, task: Task) -> Found | None:
        return self._records[task.repeat].finished.get(self._entries[task]) or self._failures.get(task)
