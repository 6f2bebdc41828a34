"""A checkpoint of each format must always load."""

from pathlib import Path

import pytest

import manicap as mc


def test_format_1():
    (checkpoint,) = mc.networks.checkpoints(Path(__file__).with_name("saved-format-1.safetensors"))
    assert (checkpoint.network, checkpoint.epoch) == ("rnn-lm", 1)
    assert checkpoint.load().log_probability("the cat sees the dog") == pytest.approx(-16.653, abs=1e-3)
