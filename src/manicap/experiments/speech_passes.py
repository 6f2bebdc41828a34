"""From sets of clips to the passes of a network over them, and from its activations back to the sets."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from manicap.capture.extract import extract
from manicap.data.cells import Cell, Cells, Key
from manicap.data.labelling import encode_labels
from manicap.data.manifolds import Manifolds
from manicap.experiments.passes import Pass, digest
from manicap.networks.contract import SpeechNetwork
from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.clips import Clip, ClipSet, read_clips

_BATCH_SECONDS = 16


class Reading(NamedTuple):
    """A set of clips, and how a layer's frames become a point: "center", "mean", "flatten" or "steps"."""

    clip_set: ClipSet
    reduce: str

    @property
    def padded(self) -> bool:
        """Whether every clip fills its window, with silence if need be.

        Silence would enter a mean, so a mean hears each clip at its own length. So does the centre frame of
        a whole utterance. The others line frames up across clips, which needs one length.
        """
        exact = self.reduce == "mean" or (self.reduce, self.clip_set.kind) == ("center", "column")
        return not exact or all(clip.fills(self.clip_set.window) for clip in self.clip_set.clips)

    def describe(self) -> str:
        """What a point is."""
        clip_set, window = self.clip_set, self.clip_set.window
        if clip_set.kind != "column":
            heard = f"a clip of {'' if self.padded else 'up to '}{window:g} s"
        elif any(clip.utterance.duration > window for clip in clip_set.clips):
            heard = f"the middle {window:g} s of an utterance, or all of a shorter one"
        else:
            heard = "a whole utterance"
        if not all(clip.fills(window) for clip in clip_set.clips):
            heard += ", padded with silence" if self.padded else ", unpadded"
        taken = {"center": "centre frame of", "mean": "mean over", "flatten": "whole layer for"}
        return f"the {taken[self.reduce]} {heard}" if self.reduce in taken else f"one time step of {heard}"


def plan_passes(
    readings: Sequence[Reading], network: SpeechNetwork, layers: list[str], step_ms: float, n_jobs: int | None
) -> Iterator[Pass]:
    """Sets that share many clips share a pass, as two columns of one manifest may."""
    groups: list[tuple[dict[Any, Clip], list[Reading]]] = []
    for reading in readings:
        own = dict(zip(_sounds(reading), reading.clip_set.clips, strict=True))
        group = next((group for group in groups if len(group[0].keys() & own) > len(own) / 10), None)
        if group is None:
            groups.append(group := ({}, []))
        group[0].update(own)
        group[1].append(reading)
    for clips, members in groups:
        window, row_of = members[0].clip_set.window, {sound: row for row, sound in enumerate(clips)}
        audio = read_clips(list(clips.values()), window, padded=members[0].padded, n_jobs=n_jobs)
        rows = [np.array([row_of[sound] for sound in _sounds(reading)]) for reading in members]
        times = _frame_times(network, layers, max(map(len, audio)))
        work = _Hearing(audio, members, rows, layers, times, step_ms)
        names = " and ".join(reading.clip_set.name for reading in members)
        yield Pass(f"{len(audio):,} {names} clips", work.digest(), work.extract, work.arrange)


def _sounds(reading: Reading) -> list[tuple[Any, ...]]:
    """For each clip, all that decides its samples."""
    window, padded = reading.clip_set.window, reading.padded
    return [(clip.utterance.source, clip.center, window, padded) for clip in reading.clip_set.clips]


def _frame_times(network: SpeechNetwork, layers: list[str], n_samples: int) -> dict[str, np.ndarray]:
    """For each layer that has frames, their milliseconds from the centre of the clip."""
    return {
        layer: network.frame_times(layer, n_samples) - 500 * n_samples / SAMPLE_RATE
        for layer in layers
        if network.time_axes[layer] is not None
    }


@dataclass(frozen=True)
class _Hearing:
    """Clips that go through a network together, and each reading's `rows` among them."""

    audio: list[np.ndarray]
    readings: list[Reading]
    rows: list[np.ndarray]
    layers: list[str]
    times: dict[str, np.ndarray]
    step_ms: float

    def digest(self) -> str:
        samples = hashlib.sha256()
        for clip in self.audio:
            samples.update(clip.data)
        sets = [(each.name, each.labels, each.groups, reduce) for each, reduce in self.readings]
        rows, lengths = [each.tolist() for each in self.rows], list(map(len, self.audio))
        return digest(samples.hexdigest(), lengths, sets, rows, self.layers, self.step_ms)

    def extract(self, network: SpeechNetwork, **options: Any) -> Cells:
        """A labelling for each reduction, in which every clip has a label of its own."""
        reduces: dict[str, Any] = {reading.reduce: reading.reduce for reading in self.readings}
        if "mean" in reduces and network.clip_seconds:
            reduces["mean"] = partial(self._mean_inside, network)
        steps = {layer: _steps(times, self.step_ms) for layer, times in self.times.items()}
        return extract(
            network,
            list(map(torch.from_numpy, self.audio)),
            dict.fromkeys(reduces, range(len(self.audio))),
            layers=self.layers,
            reduce=reduces,
            time_axis={layer: network.time_axes[layer] for layer in self.layers},
            steps=steps if "steps" in reduces else None,
            lengths=False,
            batch_size=max(1, _BATCH_SECONDS * SAMPLE_RATE // max(map(len, self.audio))),
            batch_axis=0,
            **options,
        )

    def _mean_inside(
        self, network: SpeechNetwork, output: torch.Tensor, rows: Any, layer: str
    ) -> torch.Tensor:
        """A classifier pads a short clip to its own window. This mean leaves those frames out."""
        if (axis := network.time_axes[layer]) is None:
            return output
        n_samples = len(self.audio[rows[0]])  # a batch has one length
        distances = np.abs(_frame_times(network, [layer], n_samples)[layer])
        inside = distances <= max(500 * n_samples / SAMPLE_RATE, distances.min())
        return output.movedim(axis, -1)[..., np.flatnonzero(inside).tolist()].mean(-1)

    def arrange(self, cells: Cells) -> Iterator[Cell]:
        for (clip_set, reduce), rows in zip(self.readings, self.rows, strict=True):
            for cell in cells.cells:
                if cell.key.manifolds == reduce:
                    layer, frame = str(cell.key.layer), cell.key.step
                    step = None if frame is None else round(float(self.times[layer][int(frame)]), 1)
                    load = partial(_labelled, cell, rows, clip_set.labels, clip_set.groups)
                    yield replace(cell, key=Key(clip_set.name, layer, step), load=load)


def _labelled(cell: Cell, rows: np.ndarray, labels: list[str], groups: list[str] | None) -> Manifolds:
    manifolds = cell.load().take(rows).relabeled(labels)
    manifolds.groups = None if groups is None else encode_labels(groups, "group")[1]
    return manifolds


def _steps(times: np.ndarray, step_ms: float) -> list[int]:
    """The frame nearest the centre of the clip, and those nearest each multiple of `step_ms` from it."""
    if not step_ms:
        return list(range(len(times)))
    offsets = times - times[np.abs(times).argmin()]
    multiples = np.unique(np.round(offsets / step_ms)) * step_ms
    inside = multiples[(multiples >= offsets[0] - 1e-6) & (multiples <= offsets[-1] + 1e-6)]
    return np.unique(np.abs(offsets - inside[:, None]).argmin(1)).tolist()
