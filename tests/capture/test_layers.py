import pytest
import transformers
from support.capture import LABELS, Net, assert_points, noise
from torch import nn

import manicap as mc


def nested():
    blocks = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), nn.ReLU()) for _ in range(2))
    return Net(
        lambda m, x: m.head(m.blocks[1](m.blocks[0](x))),
        blocks=blocks,
        head=nn.utils.parametrizations.weight_norm(nn.Linear(4, 2)),
        unused=nn.Tanh(),
        empty=nn.ModuleList(),
    )


@pytest.mark.parametrize(
    ("layers", "names"),
    [
        (None, ["input", "blocks.0.0", "blocks.0.1", "blocks.1.0", "blocks.1.1", "head"]),
        (["head", "input", "output"], ["input", "head", "output"]),
        ("blocks.*", ["blocks.0", "blocks.1"]),
        ("blocks", ["blocks.0", "blocks.1"]),
        ("blocks.*.1", ["blocks.0.1", "blocks.1.1"]),
        (nn.Linear, ["blocks.0.0", "blocks.1.0", "head"]),
        (["ReLU", "head"], ["blocks.0.1", "blocks.1.1", "head"]),
    ],
)
def test_choice(layers, names):
    assert list(mc.extract(nested(), noise(8, 4), LABELS, layers=layers)) == names


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("haed", "has 'head'"),
        (nn.GRU, "No layer matches"),
        ("unused", "never ran"),
        ([], "empty"),
        (3, "holds 3"),
    ],
)
def test_bad_choice(layers, message):
    with pytest.raises(mc.InputError, match=message):
        mc.extract(nested(), noise(8, 4), LABELS, layers=layers)


def test_what_goes_into_a_module_is_a_layer_too():
    model, x = nested(), noise(8, 4)
    assert_points(mc.extract(model, x, LABELS, layers="blocks.1:input")["blocks.1:input"], model.blocks[0](x))


def test_a_large_model_gives_its_blocks():
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[2, 2])
    model, x = nn.Sequential(transformers.ResNetForImageClassification(config)), noise(8, 3, 16, 16)
    layers = mc.extract(model, x, LABELS, reduce="mean")
    blocks = [f"0.resnet.encoder.stages.{stage}.layers.{block}" for stage in (0, 1) for block in (0, 1)]
    assert list(layers) == ["input", "0.resnet.embedder", *blocks, "0.resnet.pooler", "0.classifier"]
    hidden = model.eval()[0](x, output_hidden_states=True).hidden_states
    assert_points(layers[blocks[1]], hidden[1].mean((2, 3)))


def test_an_encoder_and_a_decoder_each_give_their_blocks():
    model = nn.Transformer(4, 2, 2, 2, 8, batch_first=True)
    layers = mc.extract(model, {"src": noise(8, 5, 4), "tgt": noise(8, 3, 4)}, LABELS, reduce="mean")
    parts = ("layers.0", "layers.1", "norm")
    assert list(layers) == ["input", *(f"{side}.{part}" for side in ("encoder", "decoder") for part in parts)]
