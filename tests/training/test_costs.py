"""Counts against formulas worked out by hand."""

import json

import pytest
import torch
import transformers
from support.networks import n_parameters
from torch import nn

import manicap as mc
from manicap.training import cost


def layers(network, *example, **options):
    return cost(network, *example, flops=1e9, **options).layers.set_index("layer")


def test_the_lectures_example(cli):
    shown = cli(
        "cost",
        "mlp",
        "--layers",
        10,
        "--units",
        4000,
        "--examples",
        1e8,
        "--flops",
        40e12,
        "--format",
        "json",
    )
    found = json.loads(shown.out)
    assert found["total_multiply_adds"] == 1e8 * 10 * 4000**2
    assert found["forward_seconds"] == pytest.approx(3.2e16 / 40e12)
    assert found["parameters"] == 10 * 4000 * 4001
    # Each layer has two gradients to compute, but the input needs none.
    assert found["backward_operations"] == (2 * 10 - 1) * 2 * 4000**2


def test_the_papers_cnn():
    table = layers("cnn")
    expected = {
        "conv1": 86**2 * 96 * 81,
        "conv2": 22**2 * 256 * 96 * 25,
        "conv3": 11**2 * 512 * 256 * 9,
        "conv4": 11**2 * 1024 * 512 * 9,
        "conv5": 11**2 * 512 * 1024 * 9,
        "fc6": 6**2 * 512 * 4096,
        "logits.word": 4096 * 793,
    }
    assert table.parameters.sum() == 89_992_601
    assert table.output_bytes["conv1"] == 4 * 96 * 86**2
    for name, multiply_adds in expected.items():
        assert table.forward_operations[name] == 2 * multiply_adds
        assert table.backward_operations[name] == (2 if name == "conv1" else 4) * multiply_adds


def test_deep_speech_2():
    table = layers("deepspeech2")
    convolutions = 81 * 32 * 41 * 11 + 41 * 32 * 32 * 21 * 11
    recurrent = 2 * 3 * 800 * ((1312 + 800) + 4 * (800 + 800))
    assert table.parameters.sum() == 41_187_968
    assert table.forward_operations.sum() == 2 * 101 * (convolutions + recurrent + 800 * 29)


@pytest.mark.parametrize(("cell", "gates"), [("rnn", 1), ("gru", 3), ("lstm", 4)])
def test_recurrent_layers(cell, gates):
    table = layers(mc.networks.NETWORKS["rnn-embedding"](cell=cell))
    assert table.forward_operations["states"] == 2 * 51 * gates * 128 * (40 + 128)
    assert table.backward_operations["states"] == pytest.approx(
        2 * 51 * gates * 128 * (40 + 2 * 128), rel=0.02
    )


def test_attention_and_grouped_convolutions():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    by_hand = 7 * (4 * 16 * 16 + 2 * 16 * 32) + 2 * 7 * 7 * 16
    assert layers(layer, torch.ones(1, 7, 16)).forward_operations.sum() == 2 * by_hand
    grouped = layers(nn.Sequential(nn.Conv1d(8, 8, 1), nn.Conv1d(8, 8, 3, groups=4)), torch.ones(1, 8, 12))
    assert (
        grouped.loc["1", "backward_operations"]
        == 2 * grouped.loc["1", "forward_operations"]
        == 4 * 10 * 8 * 2 * 3
    )
    assert grouped.saved_bytes.tolist() == [4 * 8 * 12] * 2


def test_a_hugging_face_encoder(tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes, conv_dim=[8] * 7))
    model.save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    table = layers(tmp_path)
    assert table.parameters.sum() == n_parameters(model)
    assert table.forward_operations["layer_02"] == 2 * (99 * (4 * 16 * 16 + 2 * 16 * 32) + 2 * 99 * 99 * 16)
    assert table.backward_operations["layer_02"] == 2 * table.forward_operations["layer_02"]


@pytest.mark.parametrize("name", list(mc.networks.NETWORKS)[2:])
def test_every_small_network_is_counted_whole_and_left_unchanged(name):
    network = mc.networks.load(name).train()
    found = cost(network, flops=1e9)
    assert found.parameters == n_parameters(network)
    learning = found.layers.query("layer != 'filterbank'").forward_operations.sum()
    assert learning <= found.backward_operations <= 2 * learning
    assert network.training and all(weights.grad is None for weights in network.parameters())


def test_time_is_measured_for_hours_of_speech(cli):
    shown = cli("cost", "cnn-embedding", "--hours", 2)
    assert shown.status == 0 and "7,200 of these" in shown.out and "on this machine" in shown.out


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        ("rnn-lm", {"hours": 1}, "hear speech"),
        ("mlp", {"flops": 0}, "flops"),
        ("mlp", {"seconds": 3}, "always hears 1 s"),
        ("mlp", {"n_layers": 3}, "go together"),
        ("mlp", {"n_layers": 3, "n_units": 10**6}, "up to"),
        (nn.Linear(2, 2), {}, "an example"),
    ],
)
def test_bad_options(network, options, message):
    with pytest.raises(mc.InputError, match=message):
        cost(network, **options)
