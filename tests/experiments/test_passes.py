"""The path that speech, text and images share: stages, stored activations and resuming."""

import numpy as np
import pytest
import torch
from support.capture import noise
from torch import nn

import manicap as mc
from manicap.capture.placement import placed, seeded
from manicap.experiments import passes

X, LABELS = noise(24, 5), ["a", "b", "c"] * 8
QUICK = {"measures": "total_dimension", "control": False, "n_jobs": 1}


def network(seed):
    with seeded(seed):
        return nn.Sequential(nn.Linear(5, 9), nn.Tanh(), nn.Linear(9, 200), nn.Tanh())


def measure(ran, model, **options):
    def extract(model, **passed_on):
        ran.append(model)
        return mc.extract(model, X, {"letter": LABELS}, groups=np.arange(24) // 2, **passed_on)

    stages = passes.given_stages(model, lambda: network(9), 9)
    return passes.measure_model(stages, [passes.Pass("inputs", "x", extract)], **QUICK | options)


def test_an_interrupted_run_repeats_no_pass_and_gives_what_extract_gives(tmp_path, monkeypatch):
    def interrupted(cells, **_):
        cells()
        raise KeyboardInterrupt

    ran = []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(passes, "analyze", interrupted)
        measure(ran, network(0), out=tmp_path)
    table = measure(ran, network(0), out=tmp_path).to_pandas()
    assert len(ran) == 2
    assert not (tmp_path / ".activations").exists()
    for epoch, seed in enumerate([9, 0]):
        direct = mc.analyze(mc.extract(network(seed), X, LABELS), **QUICK).to_pandas()
        found = table[table["epoch"] == epoch]
        assert list(found["n_features"]) == [5, 9, 9, 200, 200]
        np.testing.assert_allclose(found["participation_ratio"], direct["participation_ratio"], rtol=1e-6)


def test_placing_a_network_respects_either_way_of_setting_tf32():
    cudnn = torch.backends.cudnn
    before = cudnn.conv.fp32_precision
    cudnn.conv.fp32_precision = "ieee"
    try:
        with placed(network(0), torch.device("cpu"), tf32=True):
            assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("tf32", True)
        assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("ieee", False)
    finally:
        cudnn.conv.fp32_precision = before
    with placed(network(0), torch.device("cpu"), tf32=False):
        assert cudnn.rnn.fp32_precision == "ieee"
    assert cudnn.allow_tf32
