"""The memory network: a query attends over a table's keys, and reads the value of the one that it matches."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import nn

from manicap.capture.placement import device_of
from manicap.errors import InputError
from manicap.networks.contract import seeded
from manicap.networks.sizes import check_width, scaled

#: Keys and values are spelled in these, so any table can be read. The blank pads them.
CHARACTERS = " abcdefghijklmnopqrstuvwxyz0123456789.-"
LENGTH = 10


def spell(texts: Iterable[object]) -> torch.Tensor:
    """(texts, LENGTH) character numbers, in lower case."""
    rows = [str(text).lower().ljust(LENGTH) for text in texts]
    for row in rows:
        if len(row) > LENGTH or set(row) - set(CHARACTERS):
            raise InputError(
                f"Keys and values are up to {LENGTH} letters a to z or digits, but one is {row!r}."
            )
    return torch.tensor([[CHARACTERS.index(character) for character in row] for row in rows])


class Spelling(nn.Embedding):
    """A text's vector: the sum of one for each character at its place."""

    def __init__(self, n_units: int) -> None:
        super().__init__(LENGTH * len(CHARACTERS), n_units)

    def forward(self, texts: torch.Tensor) -> torch.Tensor:
        places = len(CHARACTERS) * torch.arange(LENGTH, device=texts.device)
        return super().forward(texts + places).sum(-2) / LENGTH**0.5


class MemoryNetwork(nn.Module):
    """Takes spelled queries (n, LENGTH), keys and values (n, rows, LENGTH), and gives the answers' logits."""

    def __init__(self, *, width: float = 1.0, rng: int | np.random.Generator = 0) -> None:
        super().__init__()
        self.config = {"width": check_width(width)}
        n_units = scaled(256, width)
        with seeded(rng):
            self.query, self.keys, self.values = Spelling(n_units), Spelling(n_units), Spelling(n_units)
            self.keys.weight.data.copy_(self.query.weight)  # so that a key starts out matching itself best
            self.attention = nn.Softmax(dim=2)
            self.read = nn.Identity()  # names what is read, so that it can be measured
            self.logits = nn.Linear(n_units, LENGTH * len(CHARACTERS))

    def forward(self, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        asked = self.query(query)[:, None]
        weights = self.attention(asked @ self.keys(keys).mT / asked.shape[2] ** 0.5)
        read = self.read((weights @ self.values(values))[:, 0])
        return self.logits(read).unflatten(1, (LENGTH, -1))

    @torch.no_grad()
    def recall(self, query: object, table: Mapping[object, object]) -> str:
        """The value, as text, of the key in `table` that is most like `query`."""
        if not table:
            raise InputError("The table is empty, so there is nothing to recall.")
        inputs = spell([query]), spell(table)[None], spell(table.values())[None]
        logits = self(*(texts.to(device_of(self)) for texts in inputs))
        return "".join(CHARACTERS[number] for number in logits[0].argmax(1).tolist()).strip()
