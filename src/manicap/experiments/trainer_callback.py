"""A Tracker's callback for the Trainer of Hugging Face."""

from typing import Any

import transformers


class TrainerCallback(transformers.TrainerCallback):
    def __init__(self, schedule: Any) -> None:
        self._schedule = schedule

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._schedule.started(state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._schedule.stepped(state.global_step)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._schedule.finished_epochs(round(state.epoch, 4))  # a fraction, if max_steps ended the run
