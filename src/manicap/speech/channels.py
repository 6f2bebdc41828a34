"""Give each speaker of a conversation the channel of their own microphone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from manicap.speech.audio import Header, read_channels
from manicap.speech.corpus import Utterance

_NAMED = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}
_N_EXCERPTS, _EXCERPT_SECONDS = 20, 5.0
_FAINT = np.log(100)  # a channel with a hundredth of the power of the loudest hardly hears the speaker


def channel_indices(names: Iterable[str]) -> dict[str, int]:
    """The index of each name that tells a channel. Numbers count from 1, unless one of them is 0.

    Where the only name is 0 or 1 it tells nothing, since tools write that whatever the audio has.
    """
    names = set(names)
    numbers = {name: int(name) for name in names if name.isdecimal() and len(name) < 4}
    first = 0 if 0 in numbers.values() else 1
    told = {name: _NAMED[name.lower()] for name in names if name.lower() in _NAMED}
    if set(numbers.values()) not in ({0}, {1}):
        told |= {name: number - first for name, number in numbers.items()}
    return told


def assign_channels(utterances: list[Utterance], headers: Mapping[Path, Header]) -> list[Utterance]:
    """Where speakers share a recording of several channels, and nothing says whose is which, listen."""
    shared: dict[Path, dict[str, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
    for utterance in utterances:
        if utterance.channel is None and headers[utterance.audio].n_channels > 1:
            shared[utterance.audio][utterance.speaker].append(utterance)
    channels = {
        (path, speaker): channel
        for path, speakers in shared.items()
        if len(speakers) > 1
        for speaker, channel in zip(speakers, _own_channels(list(speakers.values())), strict=True)
    }
    if not channels:
        return utterances
    return [
        replace(u, channel=channels.get((u.audio, u.speaker))) if u.channel is None else u for u in utterances
    ]


def _own_channels(speakers: list[list[Utterance]]) -> list[int]:
    """For each speaker, the channel that rises most while they speak."""
    levels = np.log([_power(utterances) + 1e-12 for utterances in speakers])  # (speakers, channels)
    rises = levels - levels.mean(axis=0)  # which cancels each microphone's gain
    # If the audio cannot tell, as when all speak at once, the first speaker has the first channel.
    rises += 1e-3 * np.eye(*levels.shape)
    audible = levels > levels.max(axis=1, keepdims=True) - _FAINT
    return np.where(audible, rises, -np.inf).argmax(axis=1).tolist()


def _power(utterances: list[Utterance]) -> np.ndarray:
    """The mean power of each channel over some of a speaker's words."""
    stretches = (
        (u.offset + max(start, 0), u.offset + min(end, start + _EXCERPT_SECONDS))
        for u in utterances
        for _, start, end in u.words or [u.speech]
    )
    excerpts = [read_channels(utterances[0].audio, *times)[0] for times in islice(stretches, _N_EXCERPTS)]
    samples = np.concatenate(excerpts)
    return np.square(samples).sum(axis=0) / max(1, len(samples))
