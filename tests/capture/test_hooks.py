"""What layers put out, and what is left of the model afterwards."""

import copy
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from support.capture import LABELS, LENGTHS, Net, assert_points, mlp, noise, sequences
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence
from torch.utils.data import DataLoader, TensorDataset

import manicap as mc


def test_in_place_activations_change_neither_earlier_layers_nor_the_inputs():
    model, x = nn.Sequential(nn.ReLU(inplace=True), *mlp()), noise(8, 4)
    layers = mc.extract(model, x, LABELS, batch_size=3)
    assert torch.equal(x, noise(8, 4))
    assert list(layers) == ["input", "0", "1", "2", "3"]
    assert_points(layers["input"], x)
    assert_points(layers["1"], model[1](x.relu()))
    assert_points(layers["2"], model[1](x.relu()).relu())
    assert list(layers["3"].labels) == LABELS


def test_each_call_of_a_module_is_its_own_layer_in_order_of_execution():
    model = Net(lambda m, x: m.act(m.b(m.act(m.a(x)))), act=nn.Tanh(), b=nn.Linear(5, 2), a=nn.Linear(4, 5))
    x = noise(8, 4)
    layers = mc.extract(model, x, LABELS, batch_size=5)
    assert list(layers) == ["input", "a", "act", "b", "act#2"]
    assert_points(layers["act"], model.a(x).tanh())
    assert_points(layers["act#2"], model(x))
    assert list(mc.extract(model, x, LABELS, layers="act#2")) == ["act#2"]


@dataclass
class Output:
    loss: object
    hidden: object


@pytest.mark.parametrize(
    "wrap",
    [
        lambda h: (h, h + 1),
        lambda h: [None, (h,)],
        lambda h: OrderedDict(ids=h.long(), hidden=h),
        lambda h: Output(h.sum(), h),
    ],
)
def test_tuples_and_output_objects(wrap):
    model, x = nn.Sequential(Net(lambda _, x: wrap(2 * x))), noise(8, 4)
    assert_points(mc.extract(model, x, LABELS)["0"], 2 * x)


class PackedGru(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(3, 5, bidirectional=True)

    def forward(self, x, lengths):
        return self.gru(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))


def test_packed_sequences():
    model, xs = PackedGru(), sequences()
    inputs = (pad_sequence(xs, batch_first=True, padding_value=9), torch.tensor(LENGTHS))
    layers = mc.extract(model, inputs, LABELS, reduce="mean")
    assert_points(layers["gru"], [model.gru(x)[0].mean(0) for x in xs])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_averaged_in_single(dtype):
    model = nn.Sequential(nn.Linear(3, 4)).to(dtype)
    x = 1e4 + 1e3 * noise(8, 300, 3)  # sums overflow float16
    layers = mc.extract(model, x, LABELS, reduce="mean")
    assert_points(layers["0"], model(x.to(dtype)).double().mean(1).to(dtype))
    assert layers["0"].points.dtype == np.float32


@pytest.mark.parametrize("reduce", ["last", "mean", lambda h: h.sum(1)])
@pytest.mark.parametrize("memory", [0, 1e9])
def test_the_rounding_of_a_bfloat16_layer_is_no_dimension(reduce, memory):
    model, x = nn.Sequential(nn.Linear(8, 400)).bfloat16(), noise(60, 5, 8)
    layers = mc.extract(model, x, np.arange(60) % 3, reduce=reduce, memory=memory)
    assert layers["0"].cloud().factor().ranks[0] == 8


def test_complex_outputs_keep_both_parts():
    model, x = nn.Sequential(Net(lambda _, x: torch.fft.rfft(x))), noise(8, 6)
    assert_points(mc.extract(model, x, LABELS)["0"], torch.view_as_real(torch.fft.rfft(x)))


class Restless(nn.Module):
    """Changes its buffers and draws random numbers even in eval mode."""

    def __init__(self, fail_at):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.BatchNorm1d(4))
        self.table = nn.Embedding(3, 4, max_norm=0.1)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("last", torch.zeros(()))
        self.fail_at = fail_at

    def forward(self, x):
        assert not torch.is_grad_enabled()
        self.calls += 1
        self.last = torch.rand(())
        self.table(torch.arange(3))
        if len(x) == self.fail_at:
            raise KeyboardInterrupt
        return self.body(x)


@pytest.mark.parametrize("fail_at", [None, 2, 8])
def test_the_model_and_the_random_state_are_left_as_they_were(fail_at):
    model, x = Restless(fail_at), noise(8, 4)
    model.body[3].eval()
    before, state = copy.deepcopy(model), torch.get_rng_state()
    loader = DataLoader(TensorDataset(x), batch_size=8, shuffle=True)
    if fail_at:
        with pytest.raises(KeyboardInterrupt):
            mc.extract(model, loader, LABELS)
    else:
        assert_points(mc.extract(model, loader, LABELS)["body.3"], copy.deepcopy(before).eval().body(x))
    assert [m.training for m in model.modules()] == [m.training for m in before.modules()]
    assert not any(m._forward_hooks for m in model.modules())
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.is_grad_enabled()
    assert torch.backends.mha.get_fastpath_enabled()


def test_wrappers_keep_the_layer_names():
    assert list(mc.extract(nn.DataParallel(mlp()), noise(8, 4), LABELS)) == ["input", "0", "1", "2"]


class Rotary(nn.Module):
    """Keeps a table in a buffer and its length beside it, as many position embeddings do."""

    def __init__(self):
        super().__init__()
        self.n_cached = 0
        self.register_buffer("table", None)

    def forward(self, x):
        if x.shape[1] > self.n_cached:
            self.n_cached, self.table = x.shape[1], torch.arange(x.shape[1]).cos()
        return x * self.table[: x.shape[1]]


def test_a_cache_in_a_buffer_still_agrees_with_the_attributes_beside_it():
    model, x = Rotary(), noise(8, 4)
    mc.extract(model, x, LABELS)
    assert (model.n_cached, model.table) == (0, None)
    assert torch.equal(model(x), Rotary()(x))


def test_a_lazy_module_works_afterwards():
    model, x = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()).eval(), noise(8, 4)
    assert_points(mc.extract(model, x, LABELS)["1"], model(x))
    assert model[0].in_features == 4


@pytest.mark.parametrize("in_place", [False, True])
def test_a_compiled_model_that_has_run_shows_its_layers(in_place):
    model, x = Net(lambda m, x: m.b(m.a(x)), a=nn.Linear(4, 5), b=nn.Linear(5, 2)).eval(), noise(8, 4)
    if in_place:
        model.compile(backend="eager")
    compiled = model if in_place else torch.compile(model, backend="eager")
    with torch.no_grad():
        compiled(x)
    assert_points(mc.extract(compiled, x, LABELS)["a"], model.a(x))
