import pytest
import torch
import transformers
from support.capture import LABELS, LENGTHS, Net, assert_points, noise
from torch import nn

import manicap as mc


def nested():
    blocks = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), nn.ReLU()) for _ in range(2))
    return Net(
        lambda m, x: m.head(m.blocks[1](m.blocks[0](x))),
        blocks=blocks,
        head=nn.utils.parametrizations.weight_norm(nn.Linear(4, 2)),
        unused=nn.Tanh(),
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


def test_a_resnet_gives_its_blocks():
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[2, 2])
    model, x = transformers.ResNetForImageClassification(config), noise(8, 3, 16, 16)
    layers = mc.extract(model, x, LABELS, reduce="mean")
    blocks = [f"resnet.encoder.stages.{stage}.layers.{block}" for stage in (0, 1) for block in (0, 1)]
    assert list(layers) == ["input", "resnet.embedder", *blocks, "resnet.pooler", "classifier"]
    hidden = model.eval()(x, output_hidden_states=True).hidden_states
    assert_points(layers[blocks[1]], hidden[1].mean((2, 3)))


def test_a_transformer_gives_its_blocks_from_padded_tokens():
    config = transformers.BertConfig(
        vocab_size=20, hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=9
    )
    model, tokens = transformers.BertModel(config), torch.randint(1, 20, (8, 9))
    mask = torch.arange(9) < torch.tensor(LENGTHS)[:, None]
    inputs = transformers.BatchEncoding({"input_ids": tokens * mask, "attention_mask": mask.long()})
    layers = mc.extract(model, inputs, LABELS, reduce="mean")
    assert list(layers) == ["embeddings", "encoder.layer.0", "encoder.layer.1", "pooler"]
    alone = [model.eval()(row[None, :n]) for row, n in zip(tokens, LENGTHS, strict=True)]
    assert_points(layers["encoder.layer.1"], [output.last_hidden_state.mean(1) for output in alone])
    assert_points(layers["pooler"], [output.pooler_output for output in alone])
