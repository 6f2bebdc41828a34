"""The one training loop."""

import hashlib
import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from manicap.capture.placement import placed
from manicap.data.arrays import Seed, as_generator
from manicap.errors import InputError
from manicap.networks.catalog import name_of
from manicap.networks.checkpoint import save_checkpoint
from manicap.networks.contract import seeded
from manicap.networks.loading import checkpoints
from manicap.progress import progress
from manicap.training.processes import Processes, is_main
from manicap.training.recipe import Recipe
from manicap.training.run import Run, joined, opened, shown
from manicap.training.signals import deferred_stops
from manicap.training.state import RESUME_FILE, restore_state, save_state
from manicap.training.task import Task

logger = logging.getLogger("manicap")

_SECONDS_AT_RISK = 30
_DIVERGED = 3  # times the untrained network's loss


def fit(
    task: Task, recipe: Recipe, *, out: str | Path | None = None, rng: Seed = 0, device: str = "auto"
) -> Run:
    """Train `task.network`, keeping checkpoints in `out`: by default in runs/, named after the settings.

    The same call again resumes an interrupted run, on any device, or returns a finished one. Under
    `accelerate launch`, the processes share each batch.

    Parameters
    ----------
    task : Task
    recipe : Recipe
    out : str or Path, optional
    rng : int or numpy.random.Generator, default 0
        Decides the order of the examples, and their random changes.
    device : str, default "auto"

    Returns
    -------
    Run

    Examples
    --------
    >>> from manicap.training.tasks.recall import Recall
    >>> task = Recall(mc.networks.load("memory-network"), np.random.default_rng(0))
    >>> recipe = mc.training.Recipe(epochs=1, batch_size=64, learning_rate=0.04)
    >>> mc.training.fit(task, recipe, out="run").errors  # doctest: +SKIP
    """
    processes = Processes(device)
    seed = int(as_generator(rng).integers(2**31))
    network = {"network": name_of(task.network), **task.network.config}
    settings = {**network, **asdict(recipe), **task.settings, "order_seed": seed}
    if out is None:
        digest = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:6]
        out = Path("runs", f"{network['network']}-{task.name}-{digest}")
    with ExitStack() as stack:
        with processes.main_first():
            if (smallest := task.n_examples // recipe.steps_per_epoch(task.n_examples)) < processes.count:
                raise InputError(
                    f"{processes.count} processes cannot share batches of {smallest}. "
                    "Raise the batch size, or launch fewer."
                )
            folder = stack.enter_context(opened(out, settings)) if is_main() else joined(out, settings)
            if any(folder.glob("epoch-*")):
                checkpoints(folder)  # a damaged one is reported now, and not after hours of training
            finished = (folder / _file_name(recipe.epochs)).exists()
            if not finished:
                stack.enter_context(placed(task.network, processes.device, tf32=True))
                training = _Training(task, recipe, folder, seed, processes)
        if finished:
            logger.info(f"The run in {folder} has already finished.")
        else:
            training.finish()
        (folder / RESUME_FILE).unlink(missing_ok=True)
        return Run(folder, tuple(checkpoints(folder)), task.corpus)


def kept_steps(steps_per_epoch: int, epochs: int) -> set[int]:
    """The steps after which a checkpoint is kept: epochs 0, 1/3, 2/3, 1, 2, 4, 8, ... and the last."""
    doublings = [2**power for power in range(epochs.bit_length())]
    return {round(epoch * steps_per_epoch) for epoch in (0, 1 / 3, 2 / 3, *doublings, epochs)}


def _file_name(epoch: float) -> str:
    return f"epoch-{epoch:06.2f}.safetensors"


class _Training:
    """A run in progress. A step's randomness depends only on the seed, the step and the process's number."""

    def __init__(self, task: Task, recipe: Recipe, folder: Path, seed: int, processes: Processes) -> None:
        self.task, self.recipe, self.folder, self.seed, self.processes = task, recipe, folder, seed, processes
        self.network = task.network
        self.optimizer = recipe.build_optimizer(self.network.parameters())
        self.at = restore_state(folder, self.network, self.optimizer)
        self.per_epoch = recipe.steps_per_epoch(task.n_examples)
        self.total = recipe.epochs * self.per_epoch

    @property
    def epoch(self) -> float:
        return round(self.at.step / self.per_epoch, 2)

    @property
    def mean_loss(self) -> float:
        """Over the steps of this epoch so far."""
        return self.at.epoch_loss / ((self.at.step - 1) % self.per_epoch + 1)

    def finish(self) -> None:
        self._introduce()
        kept = kept_steps(self.per_epoch, self.recipe.epochs)
        bar = progress("Training", self.total) if is_main() else nullcontext(lambda _: None)
        with deferred_stops() as signals, self.processes.sharing(self.network), bar as advance:
            advance(self.at.step)
            if not self.at.step:
                self._save(checkpoint=True)
            saved = time.monotonic()
            for batch in self._batches():
                self._learn(batch)
                advance(1)
                # Clocks and signals differ between processes, and all must act alike.
                stop, due = self.processes.total(len(signals), time.monotonic() > saved + _SECONDS_AT_RISK)
                if stop or due or self.at.step in kept:
                    self._save(checkpoint=self.at.step in kept)
                    saved = time.monotonic()
                if stop and self.at.step < self.total:
                    logger.warning(
                        f"Stopped at epoch {self.epoch:g}, which is kept in {self.folder}: "
                        "run the same again to resume."
                    )
                    break
        if self.at.step < self.total:  # the signal went to another process, or to a handler that returned
            raise KeyboardInterrupt
        if self.at.first_loss and self.mean_loss > _DIVERGED * self.at.first_loss:
            logger.warning(
                self._diverged(f"the loss rose from {self.at.first_loss:.3g} to {self.mean_loss:.3g}")
            )

    def _introduce(self) -> None:
        n_weights = sum(weights.numel() for weights in self.network.parameters())
        device, count = self.processes.device, self.processes.count
        where = f"on {device}" if count == 1 else f"in {count} processes on {device.type}"
        logger.info(
            f"Training {n_weights:,} parameters for {self.total:,} steps {where}, into {self.folder}."
        )
        if self.at.step:
            logger.info(f"Resuming from epoch {self.epoch:g}.")

    def _batches(self) -> Iterator[np.ndarray]:
        while self.at.step < self.total:
            epoch, done = divmod(self.at.step, self.per_epoch)
            self.at.epoch_loss = self.at.epoch_loss if done else 0.0
            yield from self.task.batches(self.per_epoch, np.random.default_rng([self.seed, 0, epoch]))[done:]

    def _learn(self, batch: np.ndarray) -> None:
        rng = np.random.default_rng([self.seed, 1, self.at.step, self.processes.index])
        share = self.processes.share(batch)
        weight = 1 if len(share) == len(batch) else self.task.n_terms(share) / self.task.n_terms(batch)
        self.network.train()
        self.optimizer.zero_grad()
        with seeded(rng), torch.enable_grad():
            part = weight * self.task.loss(share, rng)
            part.backward()
        self.processes.add_gradients(self.network)
        (loss,) = self.processes.total(part.item())
        if not math.isfinite(loss):
            with self.processes.main_first():
                raise InputError(self._diverged(f"the loss is {loss}"))
        if self.recipe.max_gradient_norm is not None:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.max_gradient_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.rate(self.at.step, self.per_epoch)
        self.optimizer.step()
        self.at.first_loss = self.at.first_loss if self.at.step else loss
        self.at.step += 1
        self.at.epoch_loss += loss

    def _save(self, *, checkpoint: bool) -> None:
        with self.processes.main_first():
            if not is_main():
                return
            if not all(tensor.isfinite().all() for tensor in self.network.state_dict().values()):
                raise InputError(self._diverged("some weights are no longer finite"))
            if checkpoint:
                self._keep_checkpoint()
            if 0 < self.at.step < self.total:
                save_state(self.folder, self.network, self.optimizer, self.at)

    def _keep_checkpoint(self) -> None:
        self.network.eval()
        with torch.no_grad():
            errors = self.task.errors()
        rates = ", ".join(f"{name.replace('_', ' ')} {shown(name, rate)}" for name, rate in errors.items())
        if not all(map(math.isfinite, errors.values())):
            raise InputError(self._diverged(rates))
        save_checkpoint(
            self.folder / _file_name(self.epoch),
            self.network,
            epoch=self.epoch,
            errors=errors,
            loss=self.mean_loss if self.at.step else None,
            training_speakers=self.task.training_speakers,
            held_out_speakers=self.task.held_out_speakers,
        )
        logger.info(f"Epoch {self.epoch:g} of {self.recipe.epochs}: {rates}")

    def _diverged(self, sign: str) -> str:
        return (
            f"Training diverged by step {self.at.step:,}: {sign}. Start again, in another folder, with a "
            f"learning rate below {self.recipe.learning_rate:g}."
        )
