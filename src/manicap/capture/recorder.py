"""Decide what to keep of each layer, then keep it batch by batch."""

import logging
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from torch import Tensor

from manicap.capture.feed import Input
from manicap.capture.layers import INPUT, for_layer
from manicap.capture.points import Labelled
from manicap.capture.probe import Findings, Runner
from manicap.capture.records import Field
from manicap.capture.reduce import Reduce, Reduction, needs_time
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
    `labelled` has, for each labelling of tokens, the sequences whose positions it labels.
    """

    def __init__(
        self,
        runner: Runner,
        found: Findings,
        reduces: Mapping[str | None, Reduce],
        labelled: Mapping[str | None, list[Field]],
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
        if runner.by_default and runner.feed.takes_tokens and INPUT in layers:
            layers.remove(INPUT)
        timed = any(map(needs_time, reduces.values())) or runner.feed.keeps_padding
        axes = find_time_axes(runner, found, [n for n in layers if timed or for_layer(crop, n)], time_axis)

        # Labellings with one reduction share a recording, except that each has its own tokens.
        readers: dict[Any, list[str | None]] = {}
        for labelling, how in reduces.items():
            readers.setdefault((how, labelling if how == "tokens" else None), []).append(labelling)
        self.recordings: list[Recording] = []
        for name in layers:
            for (how, labelling), labellings in readers.items():
                if reason := self._unfit(name, how, axes.get(name, ()), labelled.get(labelling)):
                    self._left_out.setdefault(reason, []).append(name)
                    continue
                reduction = Reduction(
                    name, how, axes.get(name, ()), for_layer(crop, name), for_layer(steps, name)
                )
                self.recordings.append(_recording(reduction, labellings, found))
        self._check_some_left()

    def _unfit(self, name: str, how: Reduce, axes: tuple[int, ...], labelled: list[Field] | None) -> str:
        """Why a layer cannot be reduced in this way, if it cannot."""
        if how in ("steps", "tokens") and not axes:
            return "has no time steps"
        if how in ("first", "last", "tokens") and len(axes) > 1:
            return "is an image, not a sequence"
        if how == "tokens" and labelled and self._runner.sequence_of(name) not in labelled:
            return "runs over another sequence than the labels do"
        return ""

    def count_points(self, labelled: Mapping[str | None, Labelled], n_inputs: int) -> None:
        """Tell each recording its number of points: that of its labels, or else one for each input."""
        for recording in self.recordings:
            known = labelled.get(recording.labellings[0])
            recording.n_points = len(known.labels) if known else n_inputs

    def record(self, inputs: list[Input]) -> None:
        """Run one batch."""
        due: dict[str, list[Recording]] = {}
        for recording in self.recordings:
            due.setdefault(recording.reduction.layer, []).append(recording)

        def receive(name: str, output: Tensor) -> None:
            if name in due and (batch := self._layouts[name].batch_first(output, len(inputs))) is not None:
                for recording in due.pop(name):
                    write = self._write_tokens if recording.reduction.how == "tokens" else self._write_inputs
                    for part, values in self._without_padding(recording.reduction, inputs, batch):
                        write(recording, part, values)
                if not due and self._runner.may_stop:
                    raise _Finished

        with suppress(_Finished):
            self._runner.run([one.arguments for one in inputs], receive)
        for name, recordings in due.items():
            self._leave_out(name, "does not give every input an output", recordings)

    def _without_padding(
        self, reduction: Reduction, inputs: list[Input], batch: Tensor
    ) -> Iterable[tuple[list[Input], Tensor]]:
        """The batch; or, where the model had to get the padding, each input's share of the steps."""
        feed = self._runner.feed
        padded = feed.keeps_padding and feed.main in inputs[0].steps and len(reduction.time_axes) == 1
        if not padded or reduction.how == "flatten" or self._runner.sequence_of(reduction.layer) != feed.main:
            yield inputs, batch
            return
        (axis,) = reduction.time_axes
        for index, one in enumerate(inputs):
            kept, size = one.steps[feed.main]
            n_steps = math.ceil((kept[-1] + 1) * batch.shape[axis] / size)
            yield [one], batch[index : index + 1].narrow(axis, 0, n_steps)

    def _write_tokens(self, recording: Recording, inputs: list[Input], batch: Tensor) -> None:
        reduction, (labelling,) = recording.reduction, recording.labellings
        picks = [(index, pick) for index, one in enumerate(inputs) for pick in one.picks.get(labelling, ())]
        n_steps = batch.shape[reduction.time_axes[0]]
        if misfit := next((pick for _, pick in picks if pick.n_positions != n_steps), None):
            reason = f"has {n_steps} steps for an input with {misfit.n_positions} labels"
            self._leave_out(reduction.layer, reason, [recording])
        elif picks:
            values = reduction.of_tokens(batch, [(index, pick.positions) for index, pick in picks])
            if values.shape[1] == recording.n_features:
                recording.table.write([pick.point for _, pick in picks], values)
            else:
                self._leave_out(reduction.layer, "has more features for a longer input", [recording])

    def _write_inputs(self, recording: Recording, inputs: list[Input], batch: Tensor) -> None:
        reduction, rows = recording.reduction, [one.row for one in inputs]
        values, steps = reduction(batch, rows)
        n_features = values.shape[1] // max(1, len(steps))
        shape, usual = tuple(batch.shape[1:]), self._shapes[reduction.layer]
        whole = reduction.how == "flatten" and not reduction.crop
        if n_features != recording.n_features or (whole and shape != usual):
            if batch.ndim == 2 and reduction.how != "flatten":  # a waveform, or a flattened sequence
                self._leave_out(reduction.layer, "is a single vector of varying length", [recording])
                return
            raise InputError(
                f"Layer {reduction.layer!r} has shape {shape} for input {rows[0]} but {usual} for another, "
                "and padding them to one size would change the result. For inputs of unequal length, use "
                "reduce='mean', 'last' or 'steps', or crop= to a common length."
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
        for recording in recordings:
            if recording not in self.recordings:
                return
            self.recordings.remove(recording)
        self._left_out.setdefault(reason, []).append(name)
        if recordings:
            self._check_some_left()

    def _check_some_left(self) -> None:
        if not self.recordings:
            reasons = " ".join(self._notes()) or "None of the chosen layers ran."
            raise InputError(f"No layer is left to measure. {reasons} Choose others with layers=.")

    def _notes(self) -> list[str]:
        return [
            f"Left out {abridged(map(repr, dict.fromkeys(names)), 6)}, since such a layer {reason}."
            for reason, names in self._left_out.items()
        ]

    def report(self) -> None:
        """Say what was left out."""
        for note in self._notes():
            log.log(logging.INFO if self._runner.by_default else logging.WARNING, note)
        if self._shortened:
            log.warning("The inputs differ in length, so only the steps that all of them reach are kept.")


def _recording(reduction: Reduction, labellings: list[str | None], found: Findings) -> Recording:
    """An empty recording, as wide as the probe's first input turns out to be."""
    output = found.outputs[reduction.layer]
    if reduction.how == "tokens":
        rows, steps = reduction.of_tokens(output, [(0, [0])]), list[int]()
    else:
        rows, steps = reduction(output, [found.row] * len(output))
    n_features = rows.shape[1] // max(1, len(steps))
    return Recording(reduction, labellings, n_features, steps, to_host(rows[:0]).dtype, rows.device)
