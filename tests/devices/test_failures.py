"""What each device option does when the card is wrong, or fails."""

import numpy as np
import pytest

import manicap as mc
from manicap.data import devices
from manicap.tensors import to_device, to_host

SMALL = devices.Cost(0.1, 1e6)


@pytest.fixture(autouse=True)
def untried(monkeypatch):
    monkeypatch.setattr(devices, "_trusted", {})


@pytest.fixture
def points(card):
    return to_device(np.ones((4, 3)), card)


def crash(*_, **__):
    raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider ...")


@pytest.fixture(params=["wrong", "nan", "crashing"])
def broken(request, card, monkeypatch):
    from manicap.solvers.gpu import triangles

    right = triangles.cholesky
    faults = {"wrong": lambda gram: 1.001 * right(gram), "nan": lambda gram: np.nan * gram, "crashing": crash}
    monkeypatch.setattr(triangles, "cholesky", faults[request.param])


def test_a_sound_card_is_tried_once(points, monkeypatch, caplog):
    assert devices.choose_device("auto", points, SMALL) == points.device
    monkeypatch.setattr("manicap.solvers.gpu.trial.compare_with_cpu", crash)
    assert devices.choose_device("auto", points, SMALL) == points.device
    assert "GPU" not in caplog.text


def test_auto_leaves_a_broken_card_and_says_so_once(points, broken, caplog):
    assert [devices.choose_device("auto", points, SMALL) for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("Going on with the CPU") == 1 and "debugging" not in caplog.text


def test_a_broken_card_that_is_asked_for_is_an_error(card, broken):
    with pytest.raises(mc.ManicapError, match=r"failed .* Use the device auto or cpu"):
        mc.capacity(mc.synthetic.gaussian(4, 3, 20), device="cuda" if card.type == "cuda" else "torch-cpu")


def test_a_card_that_cannot_be_woken_is_left(monkeypatch, caplog):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(devices, "may_have_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", crash)
    assert devices.choose_device("auto", None, devices.Cost(1e4, 1e6)) == "cpu"
    assert "no kernel image" in caplog.text


def test_work_that_fails_on_the_card_is_done_again_under_auto_alone(points, caplog):
    def work(device):
        return device if device == "cpu" else crash()

    with pytest.raises(RuntimeError, match="CUDA error"):
        devices.with_fallback("torch-cpu", points.device, work)
    assert devices.with_fallback("auto", points.device, work) == "cpu"
    assert devices.choose_device("auto", points, SMALL) == "cpu"
    assert caplog.text.count("Going on with the CPU") == 1


def test_bad_input_is_not_blamed_on_the_card(points):
    with pytest.raises(mc.InputError):
        devices.with_fallback("auto", points.device, lambda _: mc.Manifolds([], []))
    assert devices.choose_device("auto", points, SMALL) == points.device


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64", "bool"])
def test_unsigned_values_reach_the_card_whole(card, dtype):
    values = np.array([0, 1, 255, 2**16 - 1, 2**32 - 1, 2**40]).astype(dtype)
    moved = to_device(values, card)
    assert moved.is_signed() or moved.element_size() == 1
    assert to_host(moved[np.arange(6)]).tolist() == values.tolist()
