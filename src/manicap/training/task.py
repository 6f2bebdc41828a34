"""What the training loop needs to know about a job."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from manicap.capture.placement import device_of


class Task(ABC):
    """A network, its examples, its loss and its test.

    All randomness must come from the `rng` passed in, or from torch's own, which the loop seeds at each
    step. That is what lets a resumed run end with the same weights.

    Examples
    --------
    >>> sorted(mc.training.Task.__abstractmethods__)  # what a task of your own must define
    ['errors', 'loss']
    """

    #: One of `manicap.networks.NETWORKS`, untrained.
    network: Any
    n_examples: int
    #: Each example's length, if they differ.
    lengths: Sequence[float] | None = None
    #: JSON values that determine the data and its treatment. A run resumes only if they are unchanged.
    settings: dict[str, Any]
    #: Names the run's folder when the user does not.
    name: str
    #: The speech that it is tested on, if any.
    corpus: Path | None = None
    training_speakers: tuple[str, ...] = ()
    held_out_speakers: tuple[str, ...] = ()

    @property
    def device(self) -> torch.device:
        """Where the loop has put the network, and so where its inputs must go."""
        return device_of(self.network)

    def batches(self, n_batches: int, rng: np.random.Generator) -> list[np.ndarray]:
        """One epoch, as the indices of each batch's examples."""
        if self.lengths is None:
            return np.array_split(rng.permutation(self.n_examples), n_batches)
        # Like lengths waste little on padding, and some noise gives each epoch other neighbours.
        order = np.argsort(np.asarray(self.lengths) * rng.uniform(1, 1.05, self.n_examples))
        batches = np.array_split(order, n_batches)
        return [batches[index] for index in rng.permutation(n_batches)]

    @abstractmethod
    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        """The mean loss of these examples."""

    def n_terms(self, batch: np.ndarray) -> int:
        """What that loss is a mean over. Processes that share a batch weight their parts by it."""
        return len(batch)

    @abstractmethod
    def errors(self) -> dict[str, float]:
        """Error rates on data that training never sees. Called in eval mode, without gradients."""


def padded(sequences: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    """Sequences (steps, ...) as one batch with zeros after their ends, and their lengths."""
    return pad_sequence(sequences, batch_first=True), torch.tensor([*map(len, sequences)])
