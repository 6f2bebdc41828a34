"""What manicap needs from a network that listens to speech."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from manicap.capture import placement


class SpeechNetwork(nn.Module, ABC):
    """A network with its front end. `forward` takes (clips, samples) of 16 kHz audio scaled to ±1.

    In eval mode, a clip's activations do not depend on the other clips of its batch.

    Examples
    --------
    >>> network = mc.networks.DeepSpeech2(width=1 / 32)
    >>> network.time_axes["rnn1"], network.frame_times("rnn1", n_samples=640).tolist()
    (1, [0.0, 20.0, 40.0])
    """

    #: The clip length in seconds that the network is built for, or None if it takes any.
    clip_seconds: float | None = None
    #: The arguments, besides `rng`, that build this architecture.
    config: dict[str, Any]

    @property
    @abstractmethod
    def time_axes(self) -> dict[str, int | None]:
        """The layers worth measuring, as module paths in order of execution, the front end first.

        Each gives the time axis of its output (axis 0 runs over clips), or None if it has none.
        """

    @abstractmethod
    def frame_times(self, layer: str, n_samples: int) -> np.ndarray:
        """The centre of each frame of `layer`, in milliseconds from the start of a clip of `n_samples`."""

    def untrained(self, *, rng: int | np.random.Generator = 0) -> "SpeechNetwork":
        """The same architecture with fresh random weights, in eval mode."""
        return type(self)(**self.config, rng=rng).eval()


@contextmanager
def seeded(rng: int | np.random.Generator) -> Iterator[None]:
    """Seed torch for the block and then restore its state: its initialisers and dropout take no generator."""
    devices = [torch.device("cuda", torch.cuda.current_device())] if torch.cuda.is_initialized() else []
    with placement.seeded(int(np.random.default_rng(rng).integers(2**63)), devices):
        yield
