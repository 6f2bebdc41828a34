"""Checkpoints of deepspeech.pytorch v2, the code that the paper used."""

import re
from pathlib import Path

import torch

from manicap.errors import InputError
from manicap.networks.checkpoint import with_weights
from manicap.networks.deepspeech2 import DeepSpeech2

_KEYS = ("hidden_size", "hidden_layers", "rnn_type", "labels", "audio_conf", "state_dict")
_FRONT_END = {"sample_rate": 16000, "window_size": 0.02, "window_stride": 0.01, "window": "hamming"}


def load_deepspeech_pytorch(path: Path) -> DeepSpeech2:
    """The network in the file. Only tensors and plain values are read from it, so it cannot run code."""
    try:
        package = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # unpickling a foreign file can fail with nearly any type
        raise InputError(
            f"Cannot read {path} as a network. It is damaged, is not a PyTorch file, or holds objects other "
            "than tensors and plain values, which could run code. manicap reads its own .safetensors "
            "checkpoints and those of deepspeech.pytorch v2."
        ) from error
    if missing := [key for key in _KEYS if not isinstance(package, dict) or key not in package]:
        raise InputError(f"{path} is not a deepspeech.pytorch v2 checkpoint: it lacks {', '.join(missing)}.")
    if not package.get("bidirectional", True):
        raise InputError(f"{path} holds a one-directional network. Only bidirectional ones can be loaded.")
    for key, needed in _FRONT_END.items():
        if (found := package["audio_conf"].get(key, needed)) != needed:
            raise InputError(
                f"{path} was trained with {key} {found!r}, but manicap's spectrogram has {needed!r}."
            )

    n_layers = package["hidden_layers"]
    names = {
        "conv.seq_module.0": "conv1",
        "conv.seq_module.1": "norm1",
        "conv.seq_module.3": "conv2",
        "conv.seq_module.4": "norm2",
        "fc.0.module.0": f"rnn_norm{n_layers}",
        "fc.0.module.1": "logits",
    }
    for index in range(n_layers):
        # Theirs normalises before each layer but the first; Table 2 lists that after the layer below.
        names |= {
            f"rnns.{index}.rnn": f"rnn{index + 1}.cell",
            f"rnns.{index}.batch_norm.module": f"rnn_norm{index}",
        }
    weights = {
        re.sub(r".*(?=\.)", lambda module: names.get(module[0], module[0]), key, count=1): tensor
        for key, tensor in package["state_dict"].items()
    }
    config = {
        "characters": package["labels"],
        "n_units": package["hidden_size"],
        "n_layers": n_layers,
        "cell": package["rnn_type"],
    }
    return with_weights(DeepSpeech2, config, weights, path)
