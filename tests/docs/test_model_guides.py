"""The guides to models, run block by block in an empty folder."""

import pytest
from support.guides import rises, saved

import manicap as mc


@pytest.fixture(autouse=True)
def _own_random_state():
    with pytest.importorskip("torch").random.fork_rng(devices=[]):
        yield


def test_a_model(follow):
    names = follow("docs/extract.md")
    capacity = saved().pivot(index="layer", columns="epoch", values="capacity")
    assert list(capacity.index) == ["1", "3", "5"]
    assert rises(capacity[50]) and rises(-capacity[0])
    assert list(names["words"]["1"].sizes) == [3, 3]


def test_tracking(follow):
    names = follow("docs/tracking.md")
    assert saved().groupby(["model", "epoch"])["seed"].nunique().tolist() == [3] * 8
    means = names["results"].averaged().query("control == 'none'")
    for _, one in means.groupby("model"):
        assert rises(one["capacity"]) and one["capacity_low"].iloc[-1] > one["capacity_high"].iloc[0]
    lines = mc.report.charts(names["results"], control=False)[0].panels[0].series
    assert [line.name for line in lines if line.banded] == ["mlp (3 seeds)", "cnn (3 seeds)"]
    by_epoch = names["by_epoch"]
    assert list(by_epoch["epoch"]) == [0, 1, 2, 3]
    assert ((by_epoch["low"] < by_epoch["ratio"]) & (by_epoch["ratio"] < by_epoch["high"])).all()
