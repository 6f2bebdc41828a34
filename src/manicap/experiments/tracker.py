"""`Tracker`: measure a model again and again while it trains, into one results folder."""

import inspect
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from filelock import FileLock
from torch import nn

from manicap.capture.extract import extract
from manicap.capture.hooks import plain_module
from manicap.data.keys import Key
from manicap.errors import InputError, check_count
from manicap.experiments.passes import as_seed, checked_plan, digest, needs_features
from manicap.study import saving
from manicap.study.analyze import analyze
from manicap.study.folder import MANIFEST, TABLE, claimed
from manicap.study.results import Results

logger = logging.getLogger("manicap")

_OF_BOTH = ("rng", "device", "n_jobs")
_SIZES = ("n_manifolds", "n_points")
_OPTIONS = "options_digest"  # the setting by which a folder's records are known to be comparable


class Tracker:
    """Measures a model on the same inputs whenever `record` is called, and keeps every record.

    A record leaves the weights, the training mode and all random generators as they were. With several
    processes, only the first one records.

    Parameters
    ----------
    model, inputs, labels
        As for `extract`.
    out : str or Path, optional
        A results folder, to which each record is added as it is made. It may hold the records of a run that
        was killed, and those of other runs, even while they write to it.
    report : bool, default True
        Write report.html again after each record. False saves a second or so each time.
    **options
        Those of `extract` and of `analyze`.

    Examples
    --------
    >>> import torch
    >>> model, inputs = torch.nn.Linear(30, 30), torch.eye(30)
    >>> tracker = mc.Tracker(model, inputs, [0, 1, 2] * 10, layers="output", measures="capacity")
    >>> for epoch in range(3):
    ...     tracker.record(epoch=epoch)  # and then train for an epoch
    >>> tracker.results.to_pandas().epoch.unique().tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        model: nn.Module,
        inputs: Any,
        labels: Any = None,
        *,
        out: str | Path | None = None,
        report: bool = True,
        **options: Any,
    ) -> None:
        self._model = plain_module(model)
        # A generator would be spent after the first record.
        self._inputs, self._labels = (list(x) if isinstance(x, Iterator) else x for x in (inputs, labels))
        self._folder = None if out is None else Path(out).expanduser().absolute()
        self._report = report
        self._held: Results | None = None
        self._has_kept_earlier = False

        options["rng"] = as_seed(options.get("rng", 0))  # so that every record takes the same sample
        reduce = options.get("reduce")
        of_tokens = "tokens" in (reduce.values() if isinstance(reduce, Mapping) else [reduce])
        of_extract = inspect.signature(extract).parameters.keys() - set(() if of_tokens else _SIZES)
        self._analysis = {n: v for n, v in options.items() if n not in of_extract or n in _OF_BOTH}
        self._extraction = {n: v for n, v in options.items() if n in of_extract}
        self._extraction.setdefault("keep_features", needs_features(self._analysis))
        sizes = [options.get(name) for name in _SIZES]
        self._digest = digest(saving.plain_settings(checked_plan(self._analysis).settings()), sizes)
        self._saved()  # a folder that cannot be added to is refused before the training starts

    @property
    def results(self) -> Results:
        """Every record so far, with those that the folder held."""
        if (results := self._saved()) is None:
            raise InputError("Nothing has been recorded yet. Call record, as in tracker.record(epoch=0).")
        return results

    def record(self, **keys: Any) -> None:
        """Measure the model as it is now.

        Parameters
        ----------
        **keys
            What tells this record from the others, such as `epoch=3, seed=1`. Each becomes a column. An
            older record with the same keys is replaced, as when training resumes from a checkpoint.
        """
        if not (key := Key(**keys)):
            raise InputError("A record needs a key that tells it from the others, as in record(epoch=3).")
        if any(map(nn.parameter.is_lazy, self._model.parameters())):
            raise InputError(
                "The model has lazy modules without weights yet. A record would draw them, the same for "
                "every seed. Call the model on one batch first."
            )
        if not _is_first_process():
            return
        cells = extract(self._model, self._inputs, self._labels, **self._extraction)
        own = {name for cell in cells.cells for name in cell.key}
        if taken := sorted(own & key.keys()):
            raise InputError(f"The cells already have the key {taken[0]!r}. Give yours another name.")
        options: dict[str, Any] = self._analysis | {
            "settings": {**(self._analysis.get("settings") or {}), _OPTIONS: self._digest}
        }
        if options.get("match") and (saved := self._saved()):  # the sizes of the first record hold for all
            options |= {name: saved.settings[name] for name in (*_SIZES, "n_features", "repeats")}
        new = analyze(cells.with_keys(**key), **options)

        if self._folder is None:
            self._held = self._joined(self._held, new, key, own)
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        # Other runs may add to this folder too. They wait for their turn, where a study would be refused.
        with FileLock(self._folder / ".tracker.lock"), claimed(self._folder):
            write = saving.write if self._report else saving.write_tables
            write(self._joined(self._saved(), new, key, own), self._folder, replace=True)

    def lightning_callback(self, *, every_steps: int | None = None, **keys: Any) -> Any:
        """A callback for Lightning's Trainer. It records before training and after every epoch.

        Parameters
        ----------
        every_steps : int, optional
            Record after every so many optimizer steps instead, with the key `training_step`.
        **keys
            Further keys for each record, such as `seed=1`.
        """
        from manicap.experiments.lightning_callback import LightningCallback

        return LightningCallback(Schedule(self, every_steps, keys))

    def trainer_callback(self, *, every_steps: int | None = None, **keys: Any) -> Any:
        """The same as `lightning_callback`, for the Trainer of Hugging Face."""
        from manicap.experiments.trainer_callback import TrainerCallback

        return TrainerCallback(Schedule(self, every_steps, keys))

    def _saved(self) -> Results | None:
        if self._folder is None or not (self._folder / MANIFEST).exists():
            return self._held
        if (saved := Results.load(self._folder)).settings.get(_OPTIONS) != self._digest:
            raise InputError(
                f"{self._folder} holds results that were not tracked with these options, so new records "
                "could not be compared with them. Use the same options, or choose another folder."
            )
        return saved

    def _joined(self, old: Results | None, new: Results, key: Key, of_cells: set[str]) -> Results:
        """The old records, less any with this key, and then the new one."""
        if old is None:
            return new
        table = old.to_pandas()
        same = pd.Series(key.keys() <= set(old.key_names), table.index)
        for name in set(old.key_names) - of_cells:
            same &= table[name].isin([key[name]]) if name in key else table[name].isna()
        if same.any():
            self._keep_earlier(key)
        if same.all():
            return new
        joined = Results.concat([old.select(~same.to_numpy()), new])
        # Settings that differ would otherwise nest one level deeper with each record.
        joined.settings, joined.versions = old.settings | new.settings, new.versions
        return joined

    def _keep_earlier(self, key: Key) -> None:
        """Before the first record is replaced, copy them all: this may be a new run, not a resumed one."""
        if self._folder is None or self._has_kept_earlier:
            return
        earlier = next(path for n in count(1) if not (path := self._folder / "earlier" / str(n)).exists())
        earlier.mkdir(parents=True)
        for name in (MANIFEST, TABLE):
            if (self._folder / name).exists():
                shutil.copy(self._folder / name, earlier)
        self._has_kept_earlier = True
        logger.warning(f"Replacing the record of {key}. The results as they were are in {earlier}.")


class Schedule:
    """When a training framework's callback records, and under which keys."""

    def __init__(self, tracker: Tracker, every_steps: int | None, keys: dict[str, Any]) -> None:
        self._tracker, self._keys = tracker, keys
        self._every_steps = None if every_steps is None else check_count("every_steps", every_steps)
        self._last_step: int | None = None

    def started(self, step: int) -> None:
        """A resumed run starts at a later step, which has been recorded already."""
        self._last_step = step
        if step == 0:
            self._tracker.record(**{"training_step" if self._every_steps else "epoch": 0}, **self._keys)

    def stepped(self, step: int) -> None:
        # With accumulated gradients, several batches end at one step.
        if self._every_steps and step % self._every_steps == 0 and step != self._last_step:
            self._last_step = step
            self._tracker.record(training_step=step, **self._keys)

    def finished_epochs(self, n_epochs: float) -> None:
        if not self._every_steps:
            self._tracker.record(epoch=n_epochs, **self._keys)


def _is_first_process() -> bool:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank() == 0
    return os.environ.get("RANK", "0") == "0"  # as torchrun sets it, before the processes have met
