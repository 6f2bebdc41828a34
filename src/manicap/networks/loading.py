"""Any network, from its name or its path."""

from pathlib import Path
from typing import Any

import numpy as np

from manicap.errors import InputError
from manicap.networks.catalog import NETWORKS
from manicap.networks.checkpoint import Checkpoint
from manicap.networks.deepspeech_pytorch import load_deepspeech_pytorch

RUN_FILE = "run.json"


def load(source: str | Path, *, rng: int | np.random.Generator = 0) -> Any:
    """A network in eval mode.

    Parameters
    ----------
    source : str or Path
        A checkpoint, the folder of a training run (its latest checkpoint), a deepspeech.pytorch v2 file, a
        Hugging Face model, or a name in `NETWORKS`, which gives that network at full size, untrained.
    rng : int or numpy.random.Generator, default 0
        For the weights of an untrained one.

    Returns
    -------
    torch.nn.Module

    Examples
    --------
    >>> mc.networks.load("mlp").training
    False
    """
    path = Path(source).expanduser()
    if found := checkpoints(path):
        return found[-1].load()
    if path.is_file():
        return load_deepspeech_pytorch(path)
    if str(source) in NETWORKS:
        return NETWORKS[str(source)](rng=rng).eval()
    if not path.exists() and path.suffix in {".safetensors", ".pth", ".pt", ".tar"}:
        raise InputError(f"There is no file {path}. Check the path of the checkpoint.")
    from manicap.networks.pretrained import load_pretrained  # transformers takes seconds to import

    return load_pretrained(str(path if path.exists() else source))


def checkpoints(source: str | Path) -> list[Checkpoint]:
    """The checkpoints of a run's folder by epoch, or the one in a file. Empty for any other source.

    Parameters
    ----------
    source : str or Path

    Returns
    -------
    list of Checkpoint

    Examples
    --------
    >>> mc.networks.checkpoints("facebook/wav2vec2-base-960h")
    []
    """
    path = Path(source).expanduser()
    if path.is_file():
        return [Checkpoint.read(path)] if path.suffix.lower() == ".safetensors" else []
    found = sorted(map(Checkpoint.read, path.glob("epoch-*.safetensors")), key=lambda c: c.epoch)
    if not found and (path / RUN_FILE).is_file():
        raise InputError(f"The run in {path} has no checkpoint yet. Run its training command again.")
    return found
