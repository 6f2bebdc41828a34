"""Run a network over sets of clips, and keep the activations on disk until they have been measured.

Forward passes are most of the work, so an interrupted run must not repeat the finished ones. It also
keeps memory the same for a run of one epoch or fifty.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import manicap
from manicap.capture.extract import extract
from manicap.data.cells import Cell, Key
from manicap.data.cloud import MAX_GRAM_POINTS
from manicap.data.manifolds import Manifolds
from manicap.disk import write_atomically
from manicap.errors import InputError
from manicap.networks.contract import SpeechNetwork
from manicap.networks.placement import device_of, network_device, placed
from manicap.parallel import thread_map
from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.clips import Clip, ClipSet, read_clips
from manicap.tensors import to_host

_BATCH_SECONDS = 16


@dataclass(frozen=True)
class Reading:
    """One set of manifolds within a pass: its rows of the audio, their labels, and how a layer is reduced."""

    name: str
    rows: list[int]
    labels: list[str]
    reduce: str


@dataclass(frozen=True)
class Pass:
    """Clips (n, samples) that go through a network together, and the sets that are read from them."""

    audio: np.ndarray
    readings: list[Reading]
    layers: list[str]
    step_ms: float

    def digest(self) -> str:
        described = repr((manicap.__version__, self.audio.shape, self.readings, self.layers, self.step_ms))
        digest = hashlib.sha256(described.encode())
        digest.update(self.audio.data)
        return digest.hexdigest()


def plan_passes(
    sets: Sequence[tuple[ClipSet, str]], layers: list[str], step_ms: float, n_jobs: int | None
) -> Iterator[Pass]:
    """Sets that share many clips, as the words and speakers of isolated words do, share a pass."""

    def moments(clip_set: ClipSet) -> dict[tuple[Any, ...], Clip]:
        return {_moment(clip, clip_set.window): clip for clip in clip_set.clips}

    groups: list[tuple[dict[tuple[Any, ...], Clip], list[tuple[ClipSet, str]]]] = []
    for clip_set, reduce in sets:
        own = moments(clip_set)
        group = next((group for group in groups if len(group[0].keys() & own) > len(own) / 10), None)
        if group is None:
            groups.append(group := ({}, []))
        group[0].update(own)
        group[1].append((clip_set, reduce))
    for clips, members in groups:
        window = members[0][0].window
        row_of = {moment: row for row, moment in enumerate(clips)}
        readings = [
            Reading(each.name, [row_of[_moment(clip, window)] for clip in each.clips], each.labels, reduce)
            for each, reduce in members
        ]
        yield Pass(read_clips(list(clips.values()), window, n_jobs=n_jobs), readings, layers, step_ms)


def _moment(clip: Clip, window: float) -> tuple[Any, ...]:
    return clip.utterance.audio, clip.utterance.offset, clip.utterance.duration, clip.center, window


def is_stored(folder: Path) -> bool:
    return (folder / "index.json").exists()


def store(network: SpeechNetwork, work: Pass, folder: Path, n_jobs: int | None, device: str) -> None:
    """Write an array for each cell, and last the index that marks the pass as finished."""
    n_clips, n_samples = work.audio.shape
    reduces = {reading.reduce: reading.reduce for reading in work.readings}
    axes = {layer: network.time_axes[layer] for layer in work.layers}
    times = {
        layer: network.frame_times(layer, n_samples) - 500 * n_samples / SAMPLE_RATE
        for layer in work.layers
        if axes[layer] is not None
    }
    home = device_of(network)  # a network that its user has put on a GPU stays there
    place = home if device == "auto" and home.type != "cpu" else network_device(device)
    with placed(network, place, tf32=False):
        extracted = extract(
            network,
            torch.from_numpy(work.audio),
            dict.fromkeys(reduces, range(n_clips)),
            layers=work.layers,
            reduce=reduces,
            time_axis=axes,
            steps={layer: _steps(times[layer], work.step_ms) for layer in times}
            if "steps" in reduces
            else None,
            batch_size=max(1, _BATCH_SECONDS * SAMPLE_RATE // n_samples),
            batch_axis=0,
            forward=partial(_forward_until, network, work.layers[-1]),
            device=device,
            n_jobs=n_jobs,
        )
    folder.mkdir(parents=True, exist_ok=True)

    def save(number: int) -> dict[str, Any]:
        key = extracted.cells[number].key
        reduce, layer, frame = key.manifolds, key.layer, key.step
        step = None if frame is None else round(float(times[str(layer)][int(frame)]), 1)
        entry: dict[str, Any] = {"reduce": reduce, "layer": layer, "step": step}
        try:
            manifolds = extracted.cells[number].load()
        except InputError as error:
            return entry | {"error": str(error)}
        points = _compact(manifolds, n_jobs)
        np.save(folder / f"{number}.npy", points)
        return entry | {"n_features": manifolds.n_features, "n_bytes": points.nbytes}

    # A card has room for one cell's inner products at a time.
    index = thread_map(save, range(len(extracted.cells)), n_jobs if place.type == "cpu" else 1)
    write_atomically(folder / "index.json", json.dumps(index))


def stored_cells(work: Pass, folder: Path, epoch: float | None) -> Iterator[Cell]:
    def load(number: int, entry: dict[str, Any], reading: Reading) -> Manifolds:
        if "error" in entry:
            raise InputError(entry["error"])
        manifolds = Manifolds(np.load(folder / f"{number}.npy")[reading.rows], reading.labels)
        manifolds.n_features = entry["n_features"]
        return manifolds

    index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    for reading in work.readings:
        for number, entry in enumerate(index):
            if entry["reduce"] == reading.reduce:
                key = Key(reading.name, entry["layer"], entry["step"], epoch)
                yield Cell(key, partial(load, number, entry, reading), entry.get("n_bytes", 0))


def _steps(times: np.ndarray, step_ms: float) -> list[int]:
    """The frame nearest the centre of the clip, and those nearest each multiple of `step_ms` from it."""
    if not step_ms:
        return list(range(len(times)))
    offsets = times - times[np.abs(times).argmin()]
    multiples = np.unique(np.round(offsets / step_ms)) * step_ms
    inside = multiples[(multiples >= offsets[0] - 1e-6) & (multiples <= offsets[-1] + 1e-6)]
    return np.unique(np.abs(offsets - inside[:, None]).argmin(1)).tolist()


def _compact(manifolds: Manifolds, n_jobs: int | None) -> np.ndarray:
    """The points or, for a wide layer, coordinates with the same inner products."""
    n_points, width = manifolds.points.shape
    if 2 * n_points < width and n_points <= MAX_GRAM_POINTS:
        # Points that have no such coordinates are kept, so that the measures say what is wrong with them.
        with suppress(InputError):
            return to_host(manifolds.cloud(manifolds.points.device).factor(n_jobs).of_cell(0))
    return to_host(manifolds.points)


class _Reached(Exception):
    """The last wanted layer has run."""


def _forward_until(network: SpeechNetwork, layer: str, waveforms: torch.Tensor) -> None:
    def stop(*_: object) -> None:
        raise _Reached

    with network.get_submodule(layer).register_forward_hook(stop), suppress(_Reached):
        network(waveforms)
