"""Models and inputs that are already on a GPU give what they give on the host."""

import copy
import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.capture import LABELS, LENGTHS, Net, noise, sequences
from support.fake_card import fake_card
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import manicap as mc
from manicap.capture.placement import seeded
from manicap.tensors import to_host

MASK = torch.arange(9) < torch.tensor(LENGTHS)[:, None]
HOLES = MASK & (torch.arange(9) != 1)
RIGHT, LEFT = (pad_sequence(sequences(), batch_first=True, padding_side=side) for side in ("right", "left"))
CASES = {
    "mask": ({"x": RIGHT, "attention_mask": HOLES}, LABELS, {"reduce": "mean"}),
    "lengths": ({"x": LEFT, "lengths": torch.tensor(LENGTHS)}, LABELS, {"reduce": "last"}),
    "unpadded": ({"x": noise(8, 5, 3).relu()}, LABELS, {"reduce": "steps"}),
    "spilled": ({"x": noise(8, 5, 3)}, LABELS, {"memory": 0}),
    "function": ({"x": noise(8, 5, 3)}, LABELS, {"reduce": lambda h: h.amax(1)}),
    "words": (
        {"x": RIGHT, "attention_mask": MASK, "word_ids": torch.arange(9).expand(8, 9) * 2 // 3},
        [list("ababab")] * 8,
        {"reduce": "tokens"},
    ),
}


def assert_same_as_on_the_host(case, device):
    inputs, labels, options = CASES[case]
    model = Net(lambda m, x: m.b(m.a(x).cumsum(1)), a=nn.Linear(3, 7), b=nn.Tanh())
    expected = mc.extract(model, inputs, labels, **options, device="cpu")
    moved = {field: values.to(device) for field, values in inputs.items()}
    found = mc.extract(copy.deepcopy(model).to(device), moved, labels, **options)
    for there, here in zip(found.cells, expected.cells, strict=True):
        a, b = (to_host(cell.load().points).astype(float) for cell in (there, here))
        a, b = a - a.mean(0), b - b.mean(0)
        np.testing.assert_allclose(a @ a.T, b @ b.T, atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_on_a_card(card, case):
    assert_same_as_on_the_host(case, card)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_on_a_fake_card(monkeypatch, kind, case):
    monkeypatch.setattr("manicap.data.arrays.CARDS", ("meta",) if kind == "cuda" else ())
    with fake_card(doubles=kind == "cuda") as device:
        assert_same_as_on_the_host(case, device)


def test_the_fake_card_keeps_the_rules():
    with fake_card(doubles=False) as device:
        values = torch.ones(3).to(device)
        with pytest.raises(RuntimeError, match="same device"):
            values.index_select(0, torch.arange(2))
        with pytest.raises(TypeError, match="float64"):
            values.double()
        with pytest.raises((RuntimeError, TypeError), match="numpy"):
            values.numpy()


def test_a_cards_generator_is_seeded_and_put_back(card):
    model = nn.Sequential(nn.Linear(4, 4), Net(lambda _, x: x + torch.randn_like(x))).to(card)
    state = torch.cuda.get_rng_state if card.type == "cuda" else torch.get_rng_state
    before = state()
    first = mc.extract(model, noise(8, 4), LABELS, device="cpu")["1"].points
    assert torch.equal(state(), before)
    torch.rand(1, device=card)
    assert (mc.extract(model, noise(8, 4), LABELS, device="cpu")["1"].points == first).all()


@pytest.mark.parametrize("name", ["cuda:1", "mps"])
def test_every_generator_is_seeded_and_put_back(monkeypatch, name):
    states, device, on_host = {}, torch.device(name), torch.Generator
    states[device] = "as it was"
    backend = SimpleNamespace(
        get_rng_state=states.get, set_rng_state=lambda new, at: states.update({at: new})
    )
    monkeypatch.setattr(torch, "get_device_module", lambda _: backend)
    monkeypatch.setattr(torch, "Generator", lambda _: on_host())
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    with seeded(5, [device]):
        assert torch.equal(states[device], on_host().manual_seed(5).get_state())
        assert random.random() == random.Random(5).random()
        assert np.random.rand() == np.random.RandomState(5).rand()  # noqa: NPY002
    assert states == {device: "as it was"}
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
