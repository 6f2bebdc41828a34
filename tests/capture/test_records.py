"""Every way of passing inputs and labels gives the same manifolds."""

import numpy as np
import pandas as pd
import pytest
import torch
from support.capture import LABELS, Net, assert_points, mlp, noise
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, SubsetRandomSampler, TensorDataset

import manicap as mc

X = noise(8, 4)
PAIRS = list(zip(X, LABELS, strict=True))
DICTS = [{"image": x, "file": "x.png", "id": 3, "label": y} for x, y in PAIRS]


class Stream(IterableDataset):
    def __iter__(self):
        return iter(PAIRS)


FORMS = {
    "double array": lambda: (X.double().numpy(), np.array(LABELS)),
    "frame": lambda: (pd.DataFrame(X.numpy()), pd.Series(LABELS, index=range(8, 0, -1))),
    "nested lists": lambda: (X.tolist(), iter(LABELS)),
    "tuple of inputs": lambda: (tuple(X), LABELS),
    "tensor and labels": lambda: ((X, LABELS), None),
    "generator": lambda: ((x for x in X), LABELS),
    "generator that refills one tensor": lambda: (map(torch.empty(4).copy_, X), LABELS),
    "pairs": lambda: (PAIRS, None),
    "dicts": lambda: (DICTS, None),
    "stream": lambda: (Stream(), None),
    "streaming loader": lambda: (DataLoader(Stream(), 3), None),
    "dataset with other labels": lambda: (TensorDataset(X, torch.arange(8)), LABELS),
    "loader of dicts": lambda: (DataLoader(DICTS, 3, shuffle=True), "label"),
    "shuffling loader": lambda: (DataLoader(X, 3, shuffle=True, drop_last=True), LABELS),
    "batch sampler": lambda: (DataLoader(X, batch_sampler=[[7, 0, 2], [1, 6, 5, 4, 3]]), LABELS),
    "identity collate": lambda: (DataLoader(PAIRS, 2, collate_fn=list), None),
    "ready batches": lambda: (DataLoader([(X[:4], LABELS[:4]), (X[4:], LABELS[4:])], None), None),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    model = mlp()
    last = mc.extract(model, *FORMS[form]())["2"]
    assert_points(last, model(X))
    assert list(last.labels) == LABELS


def test_a_sampler_picks_its_labels_from_those_of_the_dataset():
    loader = DataLoader(X, 2, sampler=SubsetRandomSampler([6, 1, 2]))
    inputs = mc.extract(mlp(), loader, LABELS)["input"]
    assert_points(inputs, X[[1, 2, 6]])
    assert list(inputs.labels) == ["b", "c", "a"]


def test_labellings_from_fields_and_beside_them():
    cells = mc.extract(mlp(), DICTS, {"letter": "label", "half": [0] * 4 + [1] * 4})
    assert cells["letter"]["0"].names == ("a", "b", "c")
    assert cells["half"]["0"].names == (0, 1)


def test_forward_and_models_that_take_a_dict():
    model = Net(lambda m, x: m.out(x["a"] - x["b"]), out=nn.Linear(4, 2))
    assert_points(mc.extract(model, {"a": 3 * X, "b": X}, LABELS)["out"], model.out(2 * X))
    layers = mc.extract(model, X, LABELS, forward=lambda x: model({"a": x, "b": 1}))
    assert_points(layers["out"], model.out(X - 1))


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (X, LABELS[:5], "5 labels for 8 inputs"),
        (iter(X), LABELS[:5], "5 labels for at least 6 inputs"),
        (iter(X[:5]), LABELS, "8 labels for 5 inputs"),
        (X, None, "no labels"),
        (X, ["a"] * 8, "one manifold"),
        (X, torch.eye(8)[:, :3], "one-hot"),
        (X, {"a": LABELS, "b": LABELS[1:]}, "their lengths"),
        (DICTS, "speaker", "fields are"),
        ([], None, "empty"),
        (["some text"] * 8, LABELS, "Tokenize"),
        ("folder", LABELS, "it is a str"),
        ([(X[:4], torch.arange(4))] * 2, None, "batch_size=None"),
        (TensorDataset(X, torch.arange(8) % 2, torch.arange(8)), None, "could each be the label"),
        (DataLoader([X[:4], X[4:]], None, shuffle=True), LABELS, "no fixed order"),
        (DataLoader(X, 2, sampler=SubsetRandomSampler([6, 1, 2])), LABELS[:3], "dataset's order"),
    ],
)
def test_bad_inputs(inputs, labels, message):
    with pytest.raises(mc.InputError, match=message):
        mc.extract(mlp(), inputs, labels)


def test_groups_beside_the_inputs_or_in_a_field():
    items = [item | {"speaker": f"s{row // 4}"} for row, item in enumerate(DICTS)]
    for groups in ("speaker", [7] * 4 + [3] * 4):
        manifolds = mc.extract(mlp(), items, groups=groups)["2"]
        assert (list(manifolds.groups), manifolds.sampled) == ([0] * 4 + [1] * 4, ("points",))
    with pytest.raises(mc.InputError, match="5 groups for 8 inputs"):
        mc.extract(mlp(), X, LABELS, groups=range(5))
