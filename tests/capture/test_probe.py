"""Where the batch and time lie, when shapes alone cannot tell."""

import pytest
import torch
from support.capture import LABELS, Net, assert_points, noise, sequences
from torch import nn

import manicap as mc


@pytest.mark.parametrize("form", [list, lambda x: x, lambda x: x.transpose(0, 1)])
def test_time_first_model(form):
    model, x = nn.Sequential(nn.Linear(3, 3), nn.LSTM(3, 5)), noise(8, 3, 3)
    layers = mc.extract(model, form(x), LABELS, reduce="center", batch_size=3)
    assert_points(layers["1"], [model(one)[0][1] for one in x])


def test_time_first_tensor_with_as_many_steps_as_inputs_must_be_declared():
    model, x = nn.GRU(3, 5), noise(8, 8, 3)
    with pytest.raises(mc.InputError, match="batch_axis=1"):
        mc.extract(model, x, LABELS)
    assert_points(mc.extract(model, x, LABELS, batch_axis=1)["output"], model(x)[0].transpose(0, 1))


def test_time_first_model_whose_recurrence_is_not_watched():
    model = Net(lambda m, x: m.head(m.gru(x)[0][-1]), gru=nn.GRU(3, 5), head=nn.Linear(5, 2))
    x = noise(8, 2, 3)
    assert_points(mc.extract(model, x, LABELS, layers="head")["head"], model(x.transpose(0, 1)))


def test_every_layout_at_once_with_all_sizes_equal():
    def compute(m, x):
        h = m.conv(x)  # (batch, channel, time)
        h = m.gru(h.permute(2, 0, 1))[0]  # (time, batch, channel)
        h = m.time_major(h.flatten(0, 1)).view(h.shape).transpose(0, 1)  # (batch, time, channel)
        return m.last(m.batch_major(h.flatten(0, 1)).view(h.shape))

    linear = {name: nn.Linear(4, 4) for name in ("time_major", "batch_major", "last")}
    model, x = Net(compute, conv=nn.Conv1d(4, 4, 3, padding=1), gru=nn.GRU(4, 4), **linear), noise(8, 4, 4)
    direct = {"input": x.mT, "conv": model.conv(x).mT}
    direct["gru"] = torch.stack([model.gru(one)[0] for one in direct["conv"]])
    for name, before in zip(linear, ["gru", "time_major", "batch_major"], strict=True):
        direct[name] = linear[name](direct[before])
    ways = {way: way for way in ("mean", "center", "steps")}
    cells = mc.extract(model, x, dict.fromkeys(ways, LABELS), reduce=ways, batch_size=4)
    for name, expected in direct.items():
        assert_points(cells["mean"][name], expected.mean(1))
        assert_points(cells["center"][name], expected[:, 2])
        assert list(cells["steps"][name]) == [0, 1, 2, 3]
        assert_points(cells["steps"][name][3], expected[:, 3])


@pytest.mark.parametrize("n_steps", [2, 3, 8])
def test_position_embeddings_are_not_mistaken_for_a_batch(n_steps):
    model = Net(
        lambda m, x: m.out(x + m.position(torch.arange(x.shape[1]))),
        position=nn.Embedding(20, 3),
        out=nn.Linear(3, 3),
    )
    x = noise(8, n_steps, 3)
    assert list(mc.extract(model, x, LABELS)) == ["input", "out"]
    with pytest.raises(mc.InputError, match="'position' has no axis that runs over the inputs"):
        mc.extract(model, x, LABELS, layers=["position", "out"])


def test_a_model_that_mixes_its_inputs_is_refused_unless_they_run_alone():
    model, x = nn.Sequential(Net(lambda _, x: x / x.std())), noise(8, 4)
    with pytest.raises(mc.InputError, match="batch_size=1"):
        mc.extract(model, x, LABELS)
    assert_points(mc.extract(model, x, LABELS, batch_size=1)["0"], x / x.std(1, keepdim=True))


def test_a_model_that_takes_no_batches():
    model, x = Net(lambda m, x: m.out(x.view(4)), out=nn.Linear(4, 2)), noise(8, 4)
    with pytest.raises(mc.InputError, match=r"RuntimeError.*\(4,\) float32.*batch_size=1"):
        mc.extract(model, x, LABELS)
    assert_points(mc.extract(model, x, LABELS, batch_size=1)["out"], model.out(x))


def test_a_last_batch_of_one_that_the_model_squeezes():
    model, x = Net(lambda m, x: m.out(x.squeeze()), out=nn.Linear(4, 2)), noise(8, 4)
    assert_points(mc.extract(model, x, LABELS, batch_size=7)["out"], model.out(x))


def test_a_noisy_model_is_seeded_by_rng():
    model, x = nn.Sequential(Net(lambda _, x: x + torch.randn_like(x))), noise(8, 40)
    first, again, other = (mc.extract(model, x, LABELS, rng=rng)["0"].points for rng in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).all()
    assert 0.8 < (first - x.numpy()).std() < 1.2


def test_images_are_averaged_over_both_axes_unless_one_is_named():
    model = nn.Sequential(nn.Conv2d(5, 5, 1), nn.Flatten(), nn.Linear(125, 2))
    x = noise(8, 5, 5, 5)
    layers = mc.extract(model, x, LABELS, reduce="mean")
    assert_points(layers["0"], model[0](x).mean((2, 3)))
    assert_points(layers["2"], model(x))
    assert_points(mc.extract(model, x, LABELS, reduce="mean", time_axis=-1)["0"], model[0](x).mean(3))
    with pytest.raises(mc.InputError, match="time_axis=-1"):
        mc.extract(model, x, LABELS, reduce="steps")


def fixed_length(width):
    return Net(lambda m, x: m.out(x + torch.ones(6, 3)), out=nn.Linear(3, width))


def test_a_model_of_fixed_length_is_read_by_its_widths_or_asks():
    model, x = fixed_length(4), noise(8, 6, 3)
    assert_points(mc.extract(model, x, LABELS, reduce="mean")["out"], model(x).mean(1))
    model = fixed_length(6)
    with pytest.raises(mc.InputError, match="nothing shows which axis is time"):
        mc.extract(model, x, LABELS, reduce="mean", layers="out")
    assert_points(mc.extract(model, x, LABELS, reduce="mean", time_axis=1)["out"], model(x).mean(1))
    with pytest.raises(mc.InputError, match="batch along axis 0"):
        mc.extract(model, x, LABELS, reduce="mean", time_axis=0)


def test_a_layer_that_only_some_inputs_reach_is_left_out():
    def compute(m, x):
        return m.out(m.long(x) if x.shape[1] > 6 else x)

    model = Net(compute, long=nn.Tanh(), out=nn.Linear(3, 2))
    assert list(mc.extract(model, sequences(), LABELS, reduce="mean")) == ["input", "out"]


def test_labellings_share_one_pass_after_a_small_probe():
    sizes = []
    model = Net(lambda m, x: sizes.append(len(x)) or m.out(x), out=nn.Linear(4, 2))
    labels = {"parity": torch.arange(100) % 2, "tens": torch.arange(100) // 10}
    cells = mc.extract(model, noise(100, 4), labels, layers="out", batch_size=50)
    assert sizes == [2, 3, 50, 50]
    assert [cells[name]["out"].n_manifolds for name in cells] == [2, 10]


def test_labels_that_happen_to_match_the_time_axis_do_not_transpose_the_inputs():
    with pytest.raises(mc.InputError, match="8 labels for 20 inputs"):
        mc.extract(nn.GRU(3, 5, batch_first=True), noise(20, 8, 3), LABELS)


def test_time_first_batches_must_be_declared():
    model, x = nn.GRU(3, 5), noise(4, 8, 3)
    loader = torch.utils.data.DataLoader([(x[:, :4], LABELS[:4]), (x[:, 4:], LABELS[4:])], batch_size=None)
    with pytest.raises(mc.InputError, match="batch_axis=1"):
        mc.extract(model, loader)
    assert_points(mc.extract(model, loader, batch_axis=1)["output"], model(x)[0].transpose(0, 1))


def test_a_pass_ends_at_the_last_chosen_layer():
    sizes = []
    model = nn.Sequential(nn.Tanh(), Net(lambda _, x: sizes.append(len(x))))
    assert_points(mc.extract(model, noise(8, 4), LABELS, layers="0")["0"], noise(8, 4).tanh())
    assert sizes == [2, 3]


def test_a_pass_runs_on_if_the_rest_of_it_resets_the_model():
    def compute(m, x):
        m.charge += 1
        m.out(x * m.charge)
        m.charge = 0

    model, x = Net(compute, out=nn.Tanh()), noise(8, 4)
    model.charge = 0
    assert_points(mc.extract(model, x, LABELS, batch_size=2)["out"], x.tanh())
    assert model.charge == 0
