"""What a stopped run needs in order to go on. Not accelerate's save_state, which pickles the optimiser."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from manicap.networks.checkpoint import read_facts, write_tensors

RESUME_FILE = "resume.safetensors"
_REMEDY = "The run's checkpoints can still be measured. To train again from the start, delete this file."


@dataclass
class Position:
    """The steps taken, the sum of their losses in this epoch, and the loss of the very first."""

    step: int = 0
    epoch_loss: float = 0.0
    first_loss: float | None = None


def save_state(
    folder: Path, network: nn.Module, optimizer: torch.optim.Optimizer, position: Position
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    write_tensors(folder / RESUME_FILE, tensors, asdict(position))


def restore_state(folder: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> Position:
    """Load the folder's state, if it has one, into the network and the optimiser."""
    if not (path := folder / RESUME_FILE).exists():
        return Position()
    facts = read_facts(path, remedy=_REMEDY)
    parts: dict[str, dict[str, Any]] = {}
    for key, tensor in load_file(path).items():
        owner, name = key.split("/", 1)
        parts.setdefault(owner, {})[name] = tensor.clone()
    network.load_state_dict(parts.pop("network"))
    state = {int(index): part for index, part in parts.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return Position(facts["step"], facts["epoch_loss"], facts.get("first_loss"))
