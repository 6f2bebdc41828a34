"""No released checkpoint is at hand, so these are built with the names that deepspeech.pytorch v2 uses."""

from fractions import Fraction

import pytest
import torch
from support.networks import noise
from torch import nn

from manicap import InputError
from manicap.networks import load
from manicap.networks.contract import seeded
from manicap.networks.deepspeech2 import CHARACTERS
from manicap.speech.frontends import Spectrogram


def modules(cell):
    with seeded(0):
        parts = {
            "conv.seq_module.0": nn.Conv2d(1, 32, (41, 11), (2, 2), (20, 5)),
            "conv.seq_module.1": nn.BatchNorm2d(32),
            "conv.seq_module.3": nn.Conv2d(32, 32, (21, 11), (2, 1), (10, 5)),
            "conv.seq_module.4": nn.BatchNorm2d(32),
            "rnns.0.rnn": getattr(nn, cell.upper())(1312, 8, bidirectional=True),
            "rnns.1.batch_norm.module": nn.BatchNorm1d(8),
            "rnns.1.rnn": getattr(nn, cell.upper())(8, 8, bidirectional=True),
            "fc.0.module.0": nn.BatchNorm1d(8),
            "fc.0.module.1": nn.Linear(8, 29, bias=False),
        }
        for part in parts.values():
            if hasattr(part.eval(), "running_mean"):
                part.running_mean.normal_(0, 0.3)
    return parts


def package(cell="gru"):
    weights = {
        f"{name}.{key}": w for name, part in modules(cell).items() for key, w in part.state_dict().items()
    }
    audio = {"sample_rate": 16000, "window_size": 0.02, "window_stride": 0.01, "window": "hamming"}
    sizes = {"hidden_size": 8, "hidden_layers": 2, "rnn_type": cell, "bidirectional": True}
    return {**sizes, "labels": CHARACTERS, "audio_conf": audio, "state_dict": weights}


@pytest.mark.parametrize(("cell", "zipped"), [("gru", True), ("lstm", False)])
def test_a_loaded_network_computes_what_its_modules_do(tmp_path, cell, zipped):
    torch.save(package(cell), tmp_path / "model.pth", _use_new_zipfile_serialization=zipped)
    clip = noise(1, 3200)
    conv1, norm1, conv2, norm2, rnn1, between, rnn2, last, linear = modules(cell).values()
    maps = norm2(conv2(norm1(conv1(Spectrogram()(clip)[None])).clamp(0, 20))).clamp(0, 20)
    frames = maps.reshape(1312, -1).T
    for rnn, norm in [(rnn1, between), (rnn2, last)]:
        frames = norm(sum(rnn(frames)[0].chunk(2, dim=1)))
    torch.testing.assert_close(load(tmp_path / "model.pth")(clip)[0], linear(frames))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bidirectional": False}, "one-directional"),
        ({"audio_conf": {"sample_rate": 8000}}, "sample_rate 8000"),
        ({"hidden_size": 9}, "do not fit"),
        ({"meta": Fraction(1, 3)}, "could run code"),
    ],
)
def test_files_that_would_be_wrong_or_unsafe_are_refused(tmp_path, change, message):
    torch.save(package() | change, tmp_path / "model.pth")
    with pytest.raises(InputError, match=message):
        load(tmp_path / "model.pth")


def test_a_bare_state_dict_is_refused(tmp_path):
    torch.save(nn.Linear(1, 1).state_dict(), tmp_path / "model.pt")
    with pytest.raises(InputError, match="lacks hidden_size"):
        load(tmp_path / "model.pt")
