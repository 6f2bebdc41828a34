"""A Tracker's callback for Lightning."""

from typing import Any

from lightning.pytorch import Callback


class LightningCallback(Callback):
    def __init__(self, schedule: Any) -> None:
        self._schedule = schedule

    def on_train_start(self, trainer: Any, *_: Any) -> None:
        self._schedule.started(trainer.global_step)

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._schedule.stepped(trainer.global_step)

    def on_train_epoch_end(self, trainer: Any, *_: Any) -> None:
        self._schedule.finished_epochs(trainer.current_epoch + 1)
