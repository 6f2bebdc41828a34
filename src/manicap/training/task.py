"""What the training loop needs to know about a job."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike


class Task(ABC):
    """A network, its examples, its loss and its test.

    All randomness must come from the `rng` passed in, or from torch's own, which the loop seeds at each
    step. That is what lets a resumed run end with the same weights.
    """

    #: One of `manicap.networks.NETWORKS`, untrained.
    network: Any
    n_examples: int
    #: JSON values that determine the data and its treatment. A run resumes only if they are unchanged.
    settings: dict[str, Any]
    #: Names the run's folder when the user does not.
    name: str
    #: The speech that it is tested on, if any.
    corpus: Path | None = None
    training_speakers: tuple[str, ...] = ()
    held_out_speakers: tuple[str, ...] = ()

    def batches(self, n_batches: int, rng: np.random.Generator) -> list[np.ndarray]:
        """One epoch, as the indices of each batch's examples."""
        return np.array_split(rng.permutation(self.n_examples), n_batches)

    @abstractmethod
    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        """The mean loss of these examples."""

    @abstractmethod
    def errors(self) -> dict[str, float]:
        """Error rates on data that training never sees. Called in eval mode, without gradients."""


def batches_by_length(lengths: ArrayLike, n_batches: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Like lengths waste little on padding, and some noise gives each epoch other neighbours."""
    batches = np.array_split(
        np.argsort(np.asarray(lengths) * rng.uniform(1, 1.05, np.size(lengths))), n_batches
    )
    return [batches[index] for index in rng.permutation(n_batches)]
