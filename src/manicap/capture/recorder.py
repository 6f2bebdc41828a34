"""Decide what to keep of each layer, then keep it batch by batch."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from manicap.capture.layers import INPUT, for_layer
from manicap.capture.probe import Findings, Runner
from manicap.capture.records import Record
from manicap.capture.reduce import Reduce, Reduction
from manicap.capture.store import Recording
from manicap.capture.time_axes import find_time_axes
from manicap.errors import InputError
from manicap.tensors import to_host
from manicap.wording import abridged

log = logging.getLogger("manicap")


class _Finished(BaseException):
    """Ends a forward pass. It is no Exception, so that the model's own handlers let it through."""


class Recorder:
    """The recordings of each usable layer, in order of execution.

    A layer that cannot be recorded is an error if it was asked for by name, and is otherwise left out.
    """

    def __init__(
        self,
        runner: Runner,
        found: Findings,
        reduces: Iterable[Reduce],
        *,
        time_axis: Any,
        crop: Any,
        steps: Any,
    ) -> None:
        self._runner = runner
        self._layouts = found.layouts
        self._shapes = {name: tuple(output.shape[1:]) for name, output in found.outputs.items()}
        self._left_out: dict[str, list[str]] = {}
        self._shortened = False
        for name in sorted(runner.choice.named - found.layouts.keys() - set(found.unbatched)):
            self._leave_out(name, "never ran, or returned no tensor")
        for name in found.unbatched:
            self._leave_out(name, "has no axis that runs over the inputs")
        layers = list(found.layouts)
        if runner.by_default and _is_tokens(runner.model, found.outputs.get(INPUT)):
            layers.remove(INPUT)
            self._leave_out(INPUT, "holds token numbers, not features")
        reduces = list(dict.fromkeys(reduces))
        timed = any(how in ("mean", "center", "steps") for how in reduces)
        axes = find_time_axes(runner, found, [n for n in layers if timed or for_layer(crop, n)], time_axis)
        self.recordings: list[Recording] = []
        for name in layers:
            for how in reduces:
                if how == "steps" and not axes[name]:
                    self._left_out.setdefault("has no time steps", []).append(name)
                    continue
                reduction = Reduction(
                    name, how, axes.get(name, ()), for_layer(crop, name), for_layer(steps, name)
                )
                rows, kept = reduction(found.outputs[name])
                self.recordings.append(
                    Recording(
                        reduction,
                        rows.shape[1] // max(1, len(kept)),
                        kept,
                        to_host(rows[:0]).dtype,
                        rows.device,
                    )
                )
        self._check_some_left()

    def record(self, rows: list[int], inputs: list[Record]) -> None:
        """Run one batch."""
        due: dict[str, list[Recording]] = {}
        for recording in self.recordings:
            due.setdefault(recording.reduction.layer, []).append(recording)

        def receive(name: str, output: Tensor) -> None:
            if name in due and (batch := self._layouts[name].batch_first(output, len(rows))) is not None:
                for recording in due.pop(name):
                    self._write(recording, rows, batch)
                if not due and self._runner.may_stop:
                    raise _Finished

        with suppress(_Finished):
            self._runner.run(inputs, receive)
        for name, recordings in due.items():
            self._leave_out(name, "does not give every input an output", recordings)

    def _write(self, recording: Recording, rows: list[int], batch: Tensor) -> None:
        reduction = recording.reduction
        values, steps = reduction(batch)
        n_features = values.shape[1] // max(1, len(steps))
        shape, usual = tuple(batch.shape[1:]), self._shapes[reduction.layer]
        whole = reduction.how == "flatten" and not reduction.crop
        if n_features != recording.n_features or (whole and shape != usual):
            if batch.ndim == 2 and reduction.how in ("mean", "center"):  # a waveform, or a flattened sequence
                self._leave_out(reduction.layer, "is a single vector of varying length", [recording])
                return
            raise InputError(
                f"Layer {reduction.layer!r} has shape {shape} for input {rows[0]} but {usual} for another, "
                "and padding them to one size would change the result. For inputs of unequal length, use "
                "reduce='mean', 'center' or 'steps', or crop= to a common length."
            )
        if steps != recording.steps:
            common = min(len(steps), len(recording.steps))
            if steps[:common] != recording.steps[:common]:
                raise InputError(
                    f"steps picks different steps of layer {reduction.layer!r} for inputs of unequal "
                    "length. Give the steps as a list; negative ones count from each input's end."
                )
            recording.steps, self._shortened = steps[:common], True
        recording.table.write(rows, values[:, : recording.width])

    def _leave_out(self, name: str, reason: str, recordings: Iterable[Recording] = ()) -> None:
        if name in self._runner.choice.named:
            raise InputError(f"Layer {name!r} {reason}, so it cannot be measured. Take it out of layers.")
        self._left_out.setdefault(reason, []).append(name)
        for recording in recordings:
            self.recordings.remove(recording)
            self._check_some_left()

    def _check_some_left(self) -> None:
        if not self.recordings:
            reasons = " ".join(self._notes()) or "None of the chosen layers ran."
            raise InputError(f"No layer is left to measure. {reasons} Choose others with layers=.")

    def _notes(self) -> list[str]:
        return [
            f"Left out {abridged(map(repr, names), 6)}, since such a layer {reason}."
            for reason, names in self._left_out.items()
        ]

    def report(self) -> None:
        """Say what was left out."""
        for note in self._notes():
            log.log(logging.INFO if self._runner.by_default else logging.WARNING, note)
        if self._shortened:
            log.warning("The inputs differ in length, so only the steps that all of them reach are kept.")


def _is_tokens(model: nn.Module, inputs: Tensor | None) -> bool:
    embeds = any(isinstance(module, nn.Embedding | nn.EmbeddingBag) for module in model.modules())
    return embeds and inputs is not None and inputs.dtype in (torch.int32, torch.int64)
