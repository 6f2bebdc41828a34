"""The points of Hugging Face models are the hidden states that each input gives alone."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.capture import LABELS, LENGTHS, noise
from support.hugging_face import states, tiny
from torch.nn.utils.rnn import pad_sequence

import manicap as mc

WAYS = {"mean": lambda h: h.mean(0), "first": lambda h: h[0], "last": lambda h: h[-1]}


def tokens(lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randint(5, 50, (length,), generator=generator) for length in lengths]


def pad(rows, value=0, side="right"):
    return pad_sequence(rows, batch_first=True, padding_value=value, padding_side=side)


def with_mask(rows, value=0, side="right", prefix=""):
    mask = pad([torch.ones_like(row) for row in rows], 0, side)
    return {f"{prefix}input_ids": pad(rows, value, side), f"{prefix}attention_mask": mask}


def assert_states(model, inputs, alone, labels=LABELS, **options):
    """Compare every default layer, under each way of reducing, and give the layers' names."""
    cells = mc.extract(model, inputs, dict.fromkeys(WAYS, labels), reduce={w: w for w in WAYS}, **options)
    for way, reduce in WAYS.items():
        names = [name for name in cells[way] if name != "input"]
        for name, layer in zip(names, zip(*alone, strict=True), strict=True):
            expected = torch.stack([reduce(state) for state in layer])
            np.testing.assert_allclose(cells[way][name].points, expected, rtol=0, atol=1e-5)
    return names


SOURCES, TARGETS = tokens(LENGTHS), tokens([3, 8, 2, 4, 4, 6, 8, 1], seed=1)


@pytest.mark.parametrize("marked", [True, False])
def test_bert(marked):
    model = tiny("bert")
    inputs = with_mask(SOURCES) | {"labels": torch.arange(8)} if marked else pad(SOURCES)
    names = assert_states(model, inputs, [states(tiny("bert"), input_ids=row) for row in SOURCES])
    assert names == ["embeddings", "encoder.layer.0", "encoder.layer.1"]
    pickle.dumps(model)  # asking it for hidden states would have left hooks that cannot be saved


@pytest.mark.parametrize("marks", ["mask", "lengths", "both"])
def test_gpt2_padded_on_the_left(marks):
    model, inputs = tiny("gpt2"), with_mask(SOURCES, 3, "left")
    names = assert_states(
        model,
        inputs["input_ids"] if marks == "lengths" else inputs,
        [states(model, input_ids=row) for row in SOURCES],
        lengths=None if marks == "mask" else LENGTHS,
    )
    assert names == ["transformer.h.0:input", "transformer.h.0", "transformer.ln_f"]


def test_a_pad_token_that_also_ends_texts_is_asked_about():
    with pytest.raises(mc.InputError, match="runs of the token 3"):
        mc.extract(tiny("gpt2"), pad(SOURCES, 3), LABELS, reduce="last")


@pytest.mark.parametrize("form", ["mask", "pad token", "labels", "labels and shifted labels"])
def test_t5(form):
    model = tiny("t5")
    shifted = [torch.cat([torch.tensor([0]), target[:-1]]) for target in TARGETS]
    labels = pad(TARGETS, -100)
    decoder = {
        "mask": with_mask(shifted, prefix="decoder_"),
        "pad token": {"decoder_input_ids": pad(shifted)},
        "labels": {"labels": labels},
        "labels and shifted labels": {
            "labels": labels,
            "decoder_input_ids": model.prepare_decoder_input_ids_from_labels(labels),
        },
    }[form]
    alone = [states(model, input_ids=a, decoder_input_ids=b) for a, b in zip(SOURCES, shifted, strict=True)]
    names = assert_states(model, with_mask(SOURCES) | decoder, [each[3:] + each[:3] for each in alone])
    parts = ("embed_tokens", "block.0", "final_layer_norm")
    assert names == [f"{side}.{part}" for side in ("encoder", "decoder") for part in parts]


def test_an_encoder_needs_no_decoder_inputs():
    model = tiny("t5")
    alone = [states(model.encoder, input_ids=row) for row in SOURCES]
    assert_states(model, with_mask(SOURCES), alone)
    assert_states(model, SOURCES, alone, forward=model.encoder)


@pytest.mark.parametrize("decodes", [True, False])
def test_whisper_hears_its_whole_window_and_only_the_sound_counts(decodes):
    model, features, n_frames = tiny("whisper"), noise(8, 5, 20), [20, 7, 12, 3, 20, 9, 16, 1]
    inputs = {
        "input_features": features,
        "attention_mask": torch.arange(20) < torch.tensor(n_frames)[:, None],
    }
    alone = []
    for one, n, target in zip(features, n_frames, TARGETS, strict=True):
        found = states(model, input_features=one, decoder_input_ids=target)
        alone.append([state[: (n + 1) // 2] for state in found[3:]] + found[:3] * decodes)
    assert_states(model, inputs | (with_mask(TARGETS, 3, prefix="decoder_") if decodes else {}), alone)


def test_vit():
    model, images = tiny("vit"), noise(8, 3, 16, 16)
    assert_states(model, images, [states(model, pixel_values=image) for image in images])
    pooler = mc.extract(model, images, LABELS, layers=["layernorm", "pooler"], reduce=lambda h: h[:, 0])[
        "pooler"
    ]
    np.testing.assert_allclose(pooler.points, model(images).pooler_output.detach(), atol=1e-5)


@pytest.mark.parametrize("reduce", ["mean", "flatten"])
def test_resnet(reduce):
    model, images = tiny("resnet"), noise(8, 3, 32, 32)
    layers = mc.extract(model, {"pixel_values": images, "labels": torch.arange(8) % 2}, reduce=reduce)
    assert list(layers) == ["input", "resnet.embedder", "resnet.encoder.stages.0", "resnet.encoder.stages.1"]
    alone = [[image, *states(model, pixel_values=image)] for image in images]
    for name, layer in zip(layers, zip(*alone, strict=True), strict=True):
        expected = torch.stack([state.mean((1, 2)) if reduce == "mean" else state.ravel() for state in layer])
        np.testing.assert_allclose(layers[name].points, expected, rtol=0, atol=1e-5)


MODELS = {name: tiny(name) for name in ("bert", "gpt2")}


@settings(max_examples=20)
@given(
    name=st.sampled_from(list(MODELS)),
    lengths=st.lists(st.integers(1, 9), min_size=4, max_size=4),
    order=st.permutations(range(4)),
    side=st.sampled_from(["left", "right"]),
    extra=st.integers(0, 3),
    marks=st.sampled_from(["mask", "lengths", "list"]),
    batch_size=st.integers(1, 5),
)
def test_no_padding_order_or_batch_size_changes_any_point(
    name, lengths, order, side, extra, marks, batch_size
):
    model, rows = MODELS[name], [tokens(lengths)[row] for row in order]
    longer = with_mask([*rows, *tokens([max(lengths) + extra])], 3 * (name == "gpt2"), side)
    masked = {field: values[:-1] for field, values in longer.items()}
    inputs = {"mask": masked, "lengths": masked["input_ids"], "list": rows}[marks]
    options = {"lengths": list(map(len, rows)) if marks == "lengths" else None, "batch_size": batch_size}
    alone = [states(model, input_ids=row) for row in rows]
    assert_states(model, inputs, alone, list("abab"), **options)
    tags = [[f"{row} {step}" for step in range(len(ids))] for row, ids in enumerate(rows)]
    *_, last = mc.extract(model, inputs, tags, reduce="tokens", **options).values()
    np.testing.assert_allclose(last.points, torch.cat([each[-1] for each in alone]), rtol=0, atol=1e-5)
