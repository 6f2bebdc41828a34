"""Checkpoints: safetensors files whose metadata says which network the weights belong to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from manicap.disk import write_atomically
from manicap.errors import InputError, ManicapError
from manicap.networks.catalog import NETWORKS, name_of

FORMAT = 1
_REMEDY = "Copy it again, or delete it: the other checkpoints of its run do not need it."


@dataclass(frozen=True)
class Checkpoint:
    """A network at one moment of its training. The weights stay on disk until `load`.

    Examples
    --------
    >>> corpus = mc.speech.generate_corpus("answers", words=["yes", "no"], n_voices=6)
    >>> run = mc.training.train("mlp", corpus, width=0.05, epochs=1, out="run")
    >>> last = mc.networks.checkpoints("run")[-1]
    >>> last.network, last.epoch
    ('mlp', 1.0)
    """

    path: Path
    network: str
    epoch: float
    errors: dict[str, float]
    loss: float | None = field(repr=False)
    config: dict[str, Any] = field(repr=False)
    labels: dict[str, list[str]] = field(repr=False)
    training_speakers: tuple[str, ...] = field(repr=False)
    held_out_speakers: tuple[str, ...] = field(repr=False)

    @classmethod
    def read(cls, path: str | Path) -> "Checkpoint":
        path = Path(path)
        facts = read_facts(path)
        try:
            speakers: dict[str, Any] = {
                key: tuple(facts[key]) for key in ("training_speakers", "held_out_speakers")
            }
            others = {key: facts[key] for key in ("network", "epoch", "errors", "loss", "config", "labels")}
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{path} is not a whole checkpoint ({error!r}). Give its run's folder."
            ) from error
        return cls(path, **others, **speakers)

    def load(self) -> Any:
        """The network with these weights, in eval mode."""
        if self.network not in NETWORKS:
            raise InputError(f"{self.path} holds a {self.network!r}, which this manicap lacks. Upgrade it.")
        return with_weights(NETWORKS[self.network], self.config, load_file(self.path), self.path)


def save_checkpoint(
    path: Path,
    network: Any,
    *,
    epoch: float,
    errors: Mapping[str, float],
    loss: float | None,
    training_speakers: tuple[str, ...],
    held_out_speakers: tuple[str, ...],
) -> None:
    facts = {
        "network": name_of(network),
        "config": network.config,
        "labels": getattr(network, "labels", {}),
        "epoch": epoch,
        "errors": dict(errors),
        "loss": loss,
        "training_speakers": training_speakers,
        "held_out_speakers": held_out_speakers,
    }
    write_tensors(path, network.state_dict(), facts)


def with_weights(
    kind: Any, config: Mapping[str, Any], weights: Mapping[str, torch.Tensor], source: Path
) -> Any:
    """Build a network around stored weights, without first drawing random ones."""
    try:
        with torch.device("meta"):
            network = kind(**config)
        # Copies, because stored tensors may be mapped from a file, or in half precision.
        own = {
            key: w.to(torch.float32 if w.is_floating_point() else w.dtype, copy=True)
            for key, w in weights.items()
        }
        network.load_state_dict(own, assign=True)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"The weights in {source} do not fit the network it describes: {error}") from error
    return network.eval()


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], facts: Mapping[str, Any]) -> None:
    """Write tensors and JSON facts so that a kill or a power cut leaves the old file or the whole new one."""
    metadata = {"manicap": json.dumps({"format": FORMAT, **facts})}
    # On a GPU, a recurrent layer's weights are views of one buffer, which safetensors may refuse.
    own = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    try:
        write_atomically(path, save(own, metadata), durable=True)
    except OSError as error:
        raise ManicapError(
            f"Cannot write {path} ({error.strerror}). What was saved before is kept: make room for "
            f"{sum(tensor.nbytes for tensor in own.values()) / 1e6:,.1f} MB or more, and run the same again."
        ) from error


def read_facts(path: Path, *, remedy: str = _REMEDY) -> dict[str, Any]:
    """The facts that `write_tensors` stored. `remedy` says what to do about a damaged file."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"Cannot read {path}: it is damaged, or not a safetensors file ({error}). {remedy}"
        ) from error
    try:
        facts = json.loads(metadata["manicap"])
        newer = facts["format"] > FORMAT
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} was not written by manicap train. For a Hugging Face model, give its folder."
        ) from None
    if newer:
        raise InputError(
            f"{path} is in format {facts['format']}, and this manicap reads {FORMAT}. Upgrade it."
        )
    return facts
