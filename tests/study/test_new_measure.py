import json
from dataclasses import replace

import numpy as np
import pytest
from support.spread_measure import SPREAD

import manicap as mc
from manicap.measures import registry


@pytest.fixture
def short_report():
    """Here the real page is wanted."""


def test_a_measure_needs_only_its_own_file_and_its_registration(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_registered", registry.registered())
    registry.register(SPREAD)
    labels, noise = np.arange(60) % 3, np.random.default_rng(0).normal(size=(2, 60, 5))
    np.savez(tmp_path / "a.npz", labels=labels, early=noise[0], late=3 * noise[1])
    out = tmp_path / "out"
    command = ["analyze", tmp_path / "a.npz", "--measures", "spread", "--sampled", "points", "--out", out]

    assert "--power" in cli("analyze", "--help").out
    assert "scatter" in cli(*command).out
    results = mc.Results.load(out)
    assert {"spread", "spread_low", "spread_high"} <= set(results.to_pandas())
    assert len(results.per_manifold.spread) == 12
    assert results.differences()[["first", "second", "value"]].to_numpy().tolist() == [
        ["early", "late", "spread"]
    ]
    assert "to the power 2." in results.methods()
    page = (out / "report.html").read_text()
    assert "Scatter" in page and "far points lie from their centres." in page

    assert "2 of 2 cells were already measured" in cli(*command).err
    powered = cli(*command, "--power", 1, "--format", "json")
    assert "already" not in powered.err
    assert json.loads(powered.out)[0]["spread"] == pytest.approx(np.sqrt(2 / np.pi), rel=0.15)
    registry.register(replace(SPREAD, version=2))
    assert "already" not in cli(*command).err

    del registry._registered["spread"]
    assert mc.Results.load(out).values["spread"].title == "Scatter"
