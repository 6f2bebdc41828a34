"""Inputs of unequal length give what each gives alone."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from support.capture import LABELS, LENGTHS, Net, assert_points, noise, sequences
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence
from torch.utils.data import DataLoader, TensorDataset

import manicap as mc


class Leaky(nn.Module):
    """Like wav2vec2, it normalises over time, so padding changes every step, mask or no mask."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(3, 4, 3, stride=2, padding=1), nn.GroupNorm(4, 4)

    def forward(self, x, attention_mask=None, lengths=None):
        return self.norm(self.conv(x.mT))


def alone(model, xs):
    return [model(x[None])[0] for x in xs]


@given(st.lists(st.integers(5, 9), min_size=8, max_size=8), st.integers(1, 9))
def test_any_lengths_and_batch_size(lengths, batch_size):
    model, xs = Leaky(), [noise(length, 3, seed=seed) for seed, length in enumerate(lengths)]
    layers = mc.extract(model, xs, LABELS, reduce="center", batch_size=batch_size)
    assert_points(layers["norm"], [h[:, h.shape[1] // 2] for h in alone(model, xs)])


def padded(side="right"):
    return pad_sequence(sequences(), batch_first=True, padding_value=50, padding_side=side)


def mask(side="right"):
    return pad_sequence([torch.ones(n, dtype=int) for n in LENGTHS], batch_first=True, padding_side=side)


def sort_and_pad(items):
    xs, ys = zip(*sorted(items, key=lambda item: -len(item[0])), strict=True)
    return pad_sequence(xs, batch_first=True), torch.tensor(ys)


CODES = torch.tensor([1, 2, 3, 1, 2, 3, 1, 2])
PADDED = {
    "mask": lambda: ({"x": padded(), "attention_mask": mask()}, CODES, {}),
    "left": lambda: ({"x": padded("left"), "attention_mask": mask("left")}, CODES, {}),
    "positional mask": lambda: (TensorDataset(padded(), mask(), CODES), None, {}),
    "plain mask, inverted": lambda: ({"x": padded(), "mask": mask() == 0}, CODES, {}),
    "lengths field": lambda: ({"x": padded(), "lengths": LENGTHS, "label": CODES}, None, {}),
    "lengths beside": lambda: (padded(), CODES, {"lengths": LENGTHS}),
    "by position": lambda: (
        TensorDataset(padded(), CODES, torch.tensor(LENGTHS)),
        1,
        {"lengths": 2},
    ),
    "ready batches": lambda: (
        DataLoader([{"x": padded()[i : i + 4], "attention_mask": mask()[i : i + 4]} for i in (0, 4)], None),
        CODES,
        {},
    ),
    "collate that sorts and pads, with no mask": lambda: (
        DataLoader(list(zip(sequences(), CODES, strict=True)), 4, shuffle=True, collate_fn=sort_and_pad),
        CODES,
        {},
    ),
}


@pytest.mark.parametrize("form", PADDED)
def test_padding_does_not_leak(form):
    model = Leaky()
    inputs, labels, options = PADDED[form]()
    ways = {"mean": "mean", "center": "center"}
    cells = mc.extract(model, inputs, dict.fromkeys(ways, labels), reduce=ways, **options)
    assert_points(cells["mean"]["input"], [x.mean(0) for x in sequences()])
    assert_points(cells["center"]["norm"], [h[:, h.shape[1] // 2] for h in alone(model, sequences())])
    assert list(cells["mean"]["conv"].labels) == CODES.tolist()


def test_labels_and_lengths_are_not_confused():
    class TakesLengths(Leaky):
        def forward(self, x, lengths):
            return super().forward(x)

    model, lengths = TakesLengths(), torch.tensor(LENGTHS)
    layers = mc.extract(model, TensorDataset(padded(), lengths, CODES), reduce="mean")
    assert_points(layers["input"], [x.mean(0) for x in sequences()])
    with pytest.raises(mc.InputError, match=r"positions \[1, 2\] could each be the label|fit several"):
        mc.extract(model, TensorDataset(padded(), CODES, lengths), reduce="mean")


def test_channels_first_padding_in_a_square():
    xs = sequences(width=9)
    model, inputs = nn.Sequential(nn.Conv1d(9, 9, 3)), pad_sequence(xs, batch_first=True).mT
    layers = mc.extract(model, inputs, LABELS, lengths=LENGTHS, reduce="mean")
    assert_points(layers["0"], [model(x.T).mean(1) for x in xs])


@pytest.mark.parametrize("batch_first", [True, False])
def test_torch_transformer_with_its_own_mask(batch_first):
    block = nn.TransformerEncoderLayer(4, 2, 8, batch_first=batch_first)
    model, xs = nn.TransformerEncoder(block, 2, enable_nested_tensor=batch_first).eval(), sequences(4)
    inputs = {"src": pad_sequence(xs, batch_first=batch_first), "src_key_padding_mask": mask() == 0}
    layers = mc.extract(model, inputs, LABELS, layers="layers", reduce="mean")
    assert_points(layers["layers.1"], [model(x).mean(0) for x in xs])


def test_packed_inputs():
    model, xs = nn.LSTM(3, 4), sequences()
    loader = DataLoader(xs, 4, collate_fn=lambda items: pack_sequence(items, enforce_sorted=False))
    for inputs in (loader, pack_sequence(xs, enforce_sorted=False)):
        layers = mc.extract(model, inputs, LABELS, reduce="mean")
        assert_points(layers["output"], [model(x)[0].mean(0) for x in xs])


def test_flatten_drops_common_padding_and_refuses_unequal_lengths():
    model = Leaky()
    layers = mc.extract(model, padded(), LABELS, lengths=[4] * 8)
    assert_points(layers["norm"], model(padded()[:, :4]))
    with pytest.raises(mc.InputError, match="reduce='mean'"):
        mc.extract(model, padded(), LABELS, lengths=LENGTHS)


def test_waveforms_of_unequal_length_keep_their_other_layers():
    model = Net(lambda m, x: m.conv(x[:, None]), conv=nn.Conv1d(1, 4, 3))
    xs = [x[:, 0] for x in sequences()]
    layers = mc.extract(model, xs, LABELS, reduce="mean")
    assert list(layers) == ["conv"]
    assert_points(layers["conv"], [h.mean(1) for h in alone(model, xs)])


@pytest.mark.parametrize(
    ("lengths", "message"),
    [([4] * 7, "7 lengths"), ([0] + [4] * 7, "0 steps"), ([20] * 8, "fits no axis"), ([0.5] * 8, "whole")],
)
def test_bad_lengths(lengths, message):
    with pytest.raises(mc.InputError, match=message):
        mc.extract(Leaky(), padded(), LABELS, lengths=lengths, reduce="mean")


def test_a_length_of_something_else_cuts_nothing():
    model, x = Leaky(), noise(8, 9, 3)
    inputs = {"x": x, "text_length": LENGTHS, "target_lengths": LENGTHS}
    assert_points(mc.extract(model, inputs, LABELS)["norm"], model(x))
    layers = mc.extract(model, {"x": padded(), "audio_len": LENGTHS}, LABELS, reduce="mean")
    assert_points(layers["input"], [x.mean(0) for x in sequences()])


def test_padding_that_cannot_be_cut_is_refused():
    with pytest.raises(mc.InputError, match="unpadded"):
        mc.extract(Leaky(), {"x": padded(), "attention_mask": mask()[:, None] * mask()[..., None]}, LABELS)


def test_flatten_refuses_equal_sizes_in_different_shapes():
    with pytest.raises(mc.InputError, match=r"\(3, 2\) for input 1 but \(2, 3\)"):
        mc.extract(nn.Tanh(), [noise(2, 3), noise(3, 2)] * 4, LABELS)


@pytest.mark.parametrize("masked", [False, True])
def test_lengths_find_padding_on_the_left(masked):
    inputs = {"x": padded("left")} | ({"attention_mask": mask("left")} if masked else {})
    layers = mc.extract(Leaky(), inputs, LABELS, lengths=LENGTHS, reduce="mean")
    assert_points(layers["input"], [x.mean(0) for x in sequences()])


def test_padding_on_the_left_that_only_late_inputs_have():
    lengths = [6] * 38 + [5, 3]
    tokens = [torch.randint(1, 9, (length,)) for length in lengths]
    model, inputs = nn.Embedding(9, 3), pad_sequence(tokens, batch_first=True, padding_side="left")
    layers = mc.extract(model, inputs, LABELS * 5, lengths=lengths, reduce="mean")
    assert_points(layers["output"], [model(one).mean(0) for one in tokens])
    with pytest.raises(mc.InputError, match=r"look padded.*0 to 3 steps long, lie at the start"):
        mc.extract(model, inputs, LABELS * 5, reduce="mean")


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("reduce", ["mean", "flatten"])
def test_zeros_that_nothing_marks_are_asked_about(side, reduce):
    model, x = Leaky(), pad_sequence(sequences(), batch_first=True, padding_side=side)
    with pytest.raises(mc.InputError, match=r"exact zeros, 0 to 5 steps long.*lengths=False"):
        mc.extract(model, x, LABELS, reduce=reduce)
    assert_points(mc.extract(model, x, LABELS, lengths=False)["norm"], model(x))


def test_zeros_that_are_data_are_not_asked_about():
    digits = torch.tensor(load_digits().images[:80]).float()
    counts = torch.poisson(torch.full((80, 12, 2), 0.2))
    for x in (digits, nn.functional.pad(digits, (2, 2, 2, 2)), digits.flatten(1), counts):
        assert_points(mc.extract(nn.Tanh(), x, LABELS * 10)["output"], x.tanh())
    model, x = nn.Sequential(nn.Flatten(), nn.Linear(27, 2)), pad_sequence(sequences(), batch_first=True)
    assert_points(mc.extract(model, x, LABELS)["1"], model(x))  # this model needs all nine steps


def test_a_torch_transformer_with_masks_for_both_sequences():
    model = nn.Transformer(4, 2, 1, 1, 8, batch_first=True).eval()
    sources, targets = sequences(4), sequences(4)[::-1]
    inputs = {
        "src": pad_sequence(sources, batch_first=True),
        "tgt": pad_sequence(targets, batch_first=True),
        "src_key_padding_mask": mask() == 0,
        "memory_key_padding_mask": mask() == 0,
        "tgt_key_padding_mask": mask().flip(0) == 0,
    }
    layers = mc.extract(model, inputs, LABELS, layers="output", reduce="mean")
    assert_points(layers["output"], [model(*pair).mean(0) for pair in zip(sources, targets, strict=True)])


def test_a_black_border_is_no_padding_even_if_one_side_is_much_wider():
    """MNIST is centred by its mass, so its sevens and nines lie low in the frame."""
    digits = torch.tensor(load_digits().images[:40, None]).float()
    framed = [nn.functional.pad(x, (3, 3, 11 - row % 2, 1 + row % 2)) for row, x in enumerate(digits)]
    model, x = nn.Sequential(nn.Conv2d(1, 2, 3)), torch.stack(framed)
    assert_points(mc.extract(model, x, LABELS * 5)["0"], model(x))


def test_sparse_rows_are_data_in_any_order():
    """The first inputs alone, all of the first classes, would look padded."""
    labels = torch.arange(20).repeat_interleave(16)
    x = nn.functional.one_hot(labels).float()
    assert_points(mc.extract(nn.Tanh(), x, labels)["output"], x.tanh())


def test_one_hot_sequences_that_are_padded_are_asked_about():
    rows = [nn.functional.one_hot(torch.randint(1, 8, (n,)), 9).float() for n in LENGTHS]
    with pytest.raises(mc.InputError, match="look padded"):
        mc.extract(nn.GRU(9, 2, batch_first=True), pad_sequence(rows, batch_first=True), LABELS)
