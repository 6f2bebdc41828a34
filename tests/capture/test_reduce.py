import pytest
import torch
from support.capture import LABELS, assert_points, noise, sequences
from torch import nn

import manicap as mc

X = noise(8, 3, 10)


@pytest.fixture
def conv():
    return nn.Sequential(nn.Conv1d(3, 4, 1), nn.AdaptiveAvgPool1d(1), nn.Flatten())


def test_crop_comes_before_every_reduction(conv):
    ways = {"flatten": "flatten", "mean": "mean", "center": "center", "max": lambda h: h.amax(-1)}
    cells = mc.extract(conv, X, dict.fromkeys(ways, LABELS), reduce=ways, crop={"0": slice(1, 6)})
    kept = conv[0](X)[..., 1:6]
    for name, expected in zip(ways, [kept, kept.mean(2), kept[..., 2], kept.amax(2)], strict=True):
        assert_points(cells[name]["0"], expected)
    assert_points(cells["mean"]["input"], X.mean(2))
    assert_points(cells["mean"]["1"], conv(X))


@pytest.mark.parametrize(
    ("steps", "kept"), [(slice(2, None, 3), [2, 5, 8]), ([7, 1], [7, 1]), (lambda n: [n // 2], [5])]
)
def test_chosen_steps(conv, steps, kept):
    layers = mc.extract(conv, X, LABELS, reduce="steps", steps=steps)
    assert list(layers) == ["input", "0"]
    assert list(layers["0"]) == kept
    for step in kept:
        assert_points(layers["0"][step], conv[0](X)[..., step])


@pytest.mark.parametrize("memory", [0, 1e6])
def test_steps_of_unequal_inputs(caplog, memory):
    model, xs = nn.GRU(3, 2, batch_first=True), sequences()
    steps = mc.extract(model, xs, LABELS, reduce="steps", memory=memory)["output"]
    assert list(steps) == [0, 1, 2, 3]
    assert "only the steps that all of them reach" in caplog.text
    assert_points(steps[3], [model(x)[0][3] for x in xs])
    last = mc.extract(model, xs, LABELS, reduce="steps", steps=[-1], memory=memory)["output"][-1]
    assert_points(last, [model(x)[0][-1] for x in xs])
    with pytest.raises(mc.InputError, match="different steps"):
        mc.extract(model, xs, LABELS, reduce="steps", steps=lambda n: [n // 2])


def test_a_function_cannot_disturb_the_model(conv):
    assert_points(mc.extract(conv, X, LABELS, reduce=lambda h: h.mul_(2).numpy())["2"], 2 * conv(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reduce": "max"}, "must be one of"),
        ({"reduce": {"word": "mean"}}, "each labelling"),
        ({"reduce": lambda h: h.sum(0)}, "a row per input"),
        ({"reduce": "steps", "steps": [10]}, "among the 10 steps"),
        ({"reduce": "steps", "layers": "2"}, "no time steps"),
        ({"steps": [1]}, "only applies"),
        ({"crop": 5}, "must be a slice"),
        ({"crop": slice(20, 30)}, "no steps left"),
        ({"time_axis": {"conv": 1}}, "no layer's name"),
        ({"memory": "2GB"}, "number of bytes"),
        ({"batch_size": 0}, "whole number"),
    ],
)
def test_bad_options(conv, options, message):
    with pytest.raises(mc.InputError, match=message):
        mc.extract(conv, X, LABELS, **options)


def test_first_and_last_steps_of_unequal_inputs():
    model, xs = nn.GRU(3, 2, batch_first=True), sequences()
    ways = {"first": "first", "last": "last"}
    cells = mc.extract(model, xs, dict.fromkeys(ways, LABELS), reduce=ways)
    assert_points(cells["first"]["output"], [model(x)[0][0] for x in xs])
    assert_points(cells["last"]["output"], [model(x)[0][-1] for x in xs])


def test_a_function_can_know_its_rows_and_its_layer():
    model, xs, wanted, seen = nn.GRU(3, 2, batch_first=True), sequences(), torch.arange(8) % 4, set()

    def at_the_wanted_step(h, rows, layer):
        seen.add(layer)
        return h[torch.arange(len(h)), wanted[rows]]

    layers = mc.extract(model, xs, LABELS, reduce=at_the_wanted_step)
    assert_points(layers["output"], [model(x)[0][step] for x, step in zip(xs, wanted, strict=True)])
    assert seen == {"input", "output"}


@pytest.mark.parametrize("function", [lambda h: h[:, 0], lambda h: h[:, :, 0], lambda h: h.mean(1)])
def test_a_function_over_time_leaves_a_vector_whole(conv, function):
    layers = mc.extract(conv, X, LABELS, reduce=function)
    assert_points(layers["0"], function(conv[0](X)))
    assert_points(layers["2"], conv(X))
