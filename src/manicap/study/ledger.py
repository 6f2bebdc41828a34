"""One cell's account: which measurements it still lacks, and the rows that they make."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from manicap.data.cells import Key
from manicap.data.manifolds import Manifolds
from manicap.study.measuring import Found, Task, describe
from manicap.study.plan import Plan
from manicap.study.repeats import combine, combine_by_label
from manicap.study.store import Record, fingerprint
from manicap.study.tables import SHAPE, Row


class Study(NamedTuple):
    """What all the cells of a running study share."""

    plan: Plan
    folder: Path | None
    n_jobs: int | None
    made: set[tuple[Path | None, str]]  # this study's own measurements, which equal cells share


class Identity(NamedTuple):
    """What a ledger must know of a sample. Without a folder to resume from, it needs no `digest`."""

    shape: Row
    digest: str | None

    @classmethod
    def of(cls, sample: Manifolds, folder: Path | None) -> "Identity":
        return cls({name: getattr(sample, name) for name in SHAPE}, fingerprint(sample) if folder else None)


@dataclass
class Outcome:
    """One cell's rows of the three tables, and what the user should hear about it."""

    key: Key
    table: list[Row] = field(default_factory=list)
    per_manifold: list[Row] = field(default_factory=list)
    curves: list[Row] = field(default_factory=list)
    inseparable: dict[str, str] = field(default_factory=dict)  # the reason, by control
    notices: list[str] = field(default_factory=list)
    n_reused: int = 0
    n_computed: int = 0


def failed(key: Key, plan: Plan, error: Exception) -> Outcome:
    """The outcome of a cell whose manifolds could not be had."""
    return Outcome(key, [dict(key) | {"control": c, "error": describe(error)} for c in plan.controls])


class Ledger:
    """`open` each sample in turn, `add` what that asks for, and `close`."""

    def __init__(self, key: Key, study: Study) -> None:
        self.outcome, self._study, self._plan = Outcome(key), study, study.plan
        self._samples: list[tuple[Row, Record]] = []
        self._errors: dict[Task, str] = {}

    def open(self, sample: Identity) -> list[Task]:
        """The measurements that the next sample lacks."""
        plan, repeat, record = self._plan, len(self._samples), Record(self._study.folder, sample.digest)
        self._samples.append((sample.shape, record))
        tasks = (Task.of(name, control, repeat) for control in plan.controls for name in plan.measures)
        entries = {task: task.entry(plan) for task in tasks}
        saved = record.finished.keys() & entries.values()
        self.outcome.n_reused += sum((record.path, entry) not in self._study.made for entry in saved)
        return [task for task, entry in entries.items() if entry not in saved]

    def add(self, task: Task, found: Found) -> None:
        record, entry = self._samples[task.repeat][1], task.entry(self._plan)
        if isinstance(found, str):
            self._errors[task] = found
        elif entry not in record.finished:
            self._study.made.add((record.path, entry))
            record.add(entry, found)
            self.outcome.n_computed += 1

    def save(self) -> None:
        for _, record in self._samples:
            record.save()

    def close(self) -> Outcome:
        plan, outcome, repeats = self._plan, self.outcome, range(len(self._samples))
        by_sample = [[self._row(control, repeat) for control in plan.controls] for repeat in repeats]
        for control, rows in zip(plan.controls, zip(*by_sample, strict=True), strict=True):
            row = dict(outcome.key) | {"control": control} | combine(list(rows))
            outcome.table.append(row | ({"n_repeats": len(rows)} if plan.repeats > 1 else {}))
        if plan.repeats > 1:
            outcome.per_manifold = combine_by_label(outcome.per_manifold)
        return outcome

    def _row(self, control: str, repeat: int) -> Row:
        """One sample's values. Its rows of the other two tables go to the outcome."""
        (shape, record), outcome = self._samples[repeat], self.outcome
        keys = dict(outcome.key) | {"control": control}
        row, errors = shape | {"lower_bound": 2 * shape["n_manifolds"] / shape["n_points"]}, {}
        for name in self._plan.measures:
            task = Task.of(name, control, repeat)
            if not (found := record.finished.get(task.entry(self._plan))):
                errors[name] = self._errors[task]
                continue
            row |= found["values"]
            outcome.per_manifold += [keys | each for each in found["per_manifold"]]
            outcome.curves += [keys | {"repeat": repeat} | each for each in found["curve"]]
            if found["reason"]:
                outcome.inseparable.setdefault(control, found["reason"])
        return row | {"error": _joined(errors, self._plan)}


def _joined(errors: dict[str, str], plan: Plan) -> str | None:
    """One message for a row. It names the measures unless all failed alike."""
    if len(errors) == len(plan.measures) and len(set(errors.values())) == 1:
        return errors[plan.measures[0]]
    return " ".join(f"{name}: {message}" for name, message in errors.items()) or None
