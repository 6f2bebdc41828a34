"""Recurrent layers on (batch, steps, features)."""

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from manicap.errors import check_choice

CELLS = {"gru": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}


def recurrent(cell: str, n_inputs: int, n_units: int, *, bidirectional: bool = False) -> nn.RNNBase:
    kind = CELLS[check_choice("cell", cell, CELLS)]
    return kind(n_inputs, n_units, batch_first=True, bidirectional=bidirectional)


class Bidirectional(nn.Module):
    """A recurrent layer whose two directions are summed. With `lengths`, neither sees the padding."""

    def __init__(self, cell: str, n_inputs: int, n_units: int) -> None:
        super().__init__()
        self.cell = recurrent(cell, n_inputs, n_units, bidirectional=True)

    def forward(self, frames: torch.Tensor, lengths: torch.Tensor | None = None) -> torch.Tensor:
        n_steps = frames.shape[1]
        if lengths is None or lengths.min() == n_steps:
            states = self.cell(frames)[0]
        else:
            packed = pack_padded_sequence(frames, lengths.cpu(), batch_first=True, enforce_sorted=False)
            states = pad_packed_sequence(self.cell(packed)[0], batch_first=True, total_length=n_steps)[0]
        return states.unflatten(2, (2, -1)).sum(2)
