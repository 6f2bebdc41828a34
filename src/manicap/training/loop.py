"""The one training loop."""

import hashlib
import json
import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import load_file

from manicap.data.arrays import Seed, as_generator
from manicap.errors import InputError
from manicap.networks.catalog import name_of
from manicap.networks.checkpoint import read_facts, save_checkpoint, write_tensors
from manicap.networks.contract import seeded
from manicap.networks.loading import checkpoints
from manicap.progress import progress
from manicap.training.recipe import Recipe
from manicap.training.run import Run, opened, shown
from manicap.training.task import Task

logger = logging.getLogger("manicap")

RESUME_FILE = "resume.safetensors"
_SECONDS_AT_RISK = 30


def fit(task: Task, recipe: Recipe, *, out: str | Path | None = None, rng: Seed = 0) -> Run:
    """Train `task.network`, keeping checkpoints in `out`: by default in runs/, named after the settings.

    The same call again resumes an interrupted run, or returns a finished one.
    """
    seed = int(as_generator(rng).integers(2**31))
    network = {"network": name_of(task.network), **task.network.config}
    settings = {**network, **asdict(recipe), **task.settings, "order_seed": seed}
    if out is None:
        out = Path(
            "runs",
            f"{network['network']}-{task.name}-{hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:6]}",
        )
    with opened(out, settings) as folder:
        if (folder / _file_name(recipe.epochs)).exists():
            logger.info(f"The run in {folder} has already finished.")
        else:
            _Training(task, recipe, folder, seed).finish()
        (folder / RESUME_FILE).unlink(missing_ok=True)
        return Run(folder, tuple(checkpoints(folder)), task.corpus)


def kept_steps(steps_per_epoch: int, epochs: int) -> set[int]:
    """The steps after which a checkpoint is kept: epochs 0, 1/3, 2/3, 1, 2, 4, 8, ... and the last."""
    doublings = [2**power for power in range(epochs.bit_length())]
    return {round(epoch * steps_per_epoch) for epoch in (0, 1 / 3, 2 / 3, *doublings, epochs)}


def _file_name(epoch: float) -> str:
    return f"epoch-{epoch:06.2f}.safetensors"


class _Training:
    """A run in progress. Each step's randomness depends only on the seed and the step's number."""

    def __init__(self, task: Task, recipe: Recipe, folder: Path, seed: int) -> None:
        self.task, self.recipe, self.folder, self.seed = task, recipe, folder, seed
        self.accelerator = Accelerator(cpu=True)
        self.network, self.optimizer = self.accelerator.prepare(
            task.network, recipe.build_optimizer(task.network.parameters())
        )
        self.per_epoch = -(-task.n_examples // recipe.batch_size)
        self.step = 0
        self.epoch_loss = 0.0

    def finish(self) -> None:
        total = self.recipe.epochs * self.per_epoch
        kept = kept_steps(self.per_epoch, self.recipe.epochs)
        n_weights = sum(weights.numel() for weights in self.network.parameters())
        logger.info(f"Training {n_weights:,} parameters for {total:,} steps into {self.folder}.")
        with progress("Training", total) as advance:
            if (self.folder / RESUME_FILE).exists():
                self._resume()
                advance(self.step)
            else:
                self._keep_checkpoint()
            saved = time.monotonic()
            while self.step < total:
                epoch, done = divmod(self.step, self.per_epoch)
                batches = self.task.batches(self.per_epoch, np.random.default_rng([self.seed, 0, epoch]))
                self.epoch_loss = self.epoch_loss if done else 0.0
                for batch in batches[done:]:
                    self._learn(batch)
                    advance(1)
                    if self.step in kept:
                        self._keep_checkpoint()
                    if self.step < total and (
                        self.step in kept or time.monotonic() > saved + _SECONDS_AT_RISK
                    ):
                        self._save_state()
                        saved = time.monotonic()

    def _learn(self, batch: np.ndarray) -> None:
        rng = np.random.default_rng([self.seed, 1, self.step])
        self.network.train()
        with seeded(rng), torch.enable_grad():
            loss = self.task.loss(batch, rng)
            if not loss.isfinite():
                raise InputError(
                    f"Training diverged at step {self.step:,}: the loss is {loss.item()}. "
                    f"Start again with a learning rate below {self.recipe.learning_rate:g}."
                )
            self.accelerator.backward(loss)
        if self.recipe.max_gradient_norm is not None:
            self.accelerator.clip_grad_norm_(self.network.parameters(), self.recipe.max_gradient_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.rate(self.step, self.per_epoch)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1
        self.epoch_loss += loss.item()

    def _keep_checkpoint(self) -> None:
        epoch = round(self.step / self.per_epoch, 2)
        self.network.eval()
        with torch.no_grad():
            errors = self.task.errors()
        save_checkpoint(
            self.folder / _file_name(epoch),
            self.task.network,
            epoch=epoch,
            errors=errors,
            loss=self.epoch_loss / ((self.step - 1) % self.per_epoch + 1) if self.step else None,
            training_speakers=self.task.training_speakers,
            held_out_speakers=self.task.held_out_speakers,
        )
        rates = ", ".join(f"{name.replace('_', ' ')} {shown(name, rate)}" for name, rate in errors.items())
        logger.info(f"Epoch {epoch:g} of {self.recipe.epochs}: {rates}")

    def _save_state(self) -> None:
        # Not accelerate's save_state, which pickles the optimiser.
        tensors = {f"network/{name}": tensor for name, tensor in self.task.network.state_dict().items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
        write_tensors(self.folder / RESUME_FILE, tensors, {"step": self.step, "epoch_loss": self.epoch_loss})

    def _resume(self) -> None:
        facts = read_facts(self.folder / RESUME_FILE)
        self.step, self.epoch_loss = facts["step"], facts["epoch_loss"]
        parts: dict[str, dict[str, Any]] = {}
        for key, tensor in load_file(self.folder / RESUME_FILE).items():
            owner, name = key.split("/", 1)
            parts.setdefault(owner, {})[name] = tensor.clone()
        self.task.network.load_state_dict(parts.pop("network"))
        state = {int(index): part for index, part in parts.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        logger.info(f"Resuming from epoch {self.step / self.per_epoch:.2f}.")
