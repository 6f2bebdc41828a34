"""Look a key up in a table that is new at every step."""

import numpy as np
import torch

from manicap.networks.lecture.memory_network import CHARACTERS, LENGTH, MemoryNetwork
from manicap.training.task import Task

_MOST_ROWS = 12
_N_TESTS = 200  # of each size


class Recall(Task):
    n_examples = 6400
    name = "recall"

    def __init__(self, network: MemoryNetwork, rng: np.random.Generator) -> None:
        self.network, self.settings = network, {}
        self._tests = [_tables(_N_TESTS, n_rows, rng) for n_rows in range(2, _MOST_ROWS + 1)]

    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        logits, answers = self._ask(_tables(len(batch), int(rng.integers(2, _MOST_ROWS + 1)), rng))
        return torch.nn.functional.cross_entropy(logits.mT, answers)

    def errors(self) -> dict[str, float]:
        wrong = [(logits.argmax(2) != answers).any(1) for logits, answers in map(self._ask, self._tests)]
        return {"recall_error": torch.cat(wrong).float().mean().item()}

    def _ask(self, tables: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        *inputs, answers = (texts.to(self.device) for texts in tables)
        return self.network(*inputs), answers


def _tables(count: int, n_rows: int, rng: np.random.Generator) -> list[torch.Tensor]:
    """Queries, keys, values and answers. The first row is asked for, which attention cannot know."""
    keys, values = texts = rng.integers(1, len(CHARACTERS), (2, count, n_rows, LENGTH))
    lengths = rng.integers(1, LENGTH + 1, (2, count, n_rows, 1))
    # In half of the tables, keys differ from one stem in a place or two, as "item1" and "item2" do.
    alike = rng.random((count, 1, 1)) < 0.5
    places = rng.integers(lengths[0, :, :1], size=(count, 1, 2))
    varied = (np.arange(LENGTH) == places[..., :1]) | (np.arange(LENGTH) == places[..., 1:]) & (
        rng.random((count, 1, 1)) < 0.3
    )
    keys[:] = np.where(alike & ~varied, keys[:, :1], keys)
    lengths[0] = np.where(alike & (rng.random((count, n_rows, 1)) < 0.8), lengths[0, :, :1], lengths[0])
    texts[np.arange(LENGTH) >= lengths] = 0
    repeated = (keys == keys[:, :1]).all(2, keepdims=True)
    return [
        torch.from_numpy(x)
        for x in (keys[:, 0], keys, np.where(repeated, values[:, :1], values), values[:, 0])
    ]
