"""A study on Dask workers, which are processes of their own on this machine."""

import os
import signal
import sys
from functools import partial

import numpy as np
import pytest
from support.study import clusters, layers

import manicap as mc
from manicap.data.cells import Cell, Cells, Key
from manicap.study.plan import Plan
from manicap.study.results import Results

distributed = pytest.importorskip("distributed")
import cloudpickle  # noqa: E402

from manicap.study import cluster  # noqa: E402

OPTIONS = {"n_draws": 20, "n_dichotomies": 3, "shots": 2}


@pytest.fixture(scope="module")
def client():
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def sent(monkeypatch):
    """The size in bytes of each call that is sent."""
    sizes, submit = [], cluster._submit

    def counted(client, call):
        sizes.append(len(cloudpickle.dumps(call)))
        return submit(client, call)

    monkeypatch.setattr(cluster, "_submit", counted)
    return sizes


def wide(seed):
    generator, labels = np.random.default_rng(seed), np.arange(24) % 4
    return mc.Manifolds(generator.standard_normal((24, 5000)) + labels[:, None], labels, sampled="points")


def assert_equal(found: Results, expected: Results):
    assert found.to_pandas().equals(expected.to_pandas())
    assert all(found.tables[name].equals(frame) for name, frame in expected.tables.items())


@pytest.mark.parametrize("options", [{"measures": "all"}, {"n_points": 4, "repeats": 2}])
def test_results_equal_a_local_runs_and_no_wide_layer_travels(client, sent, options):
    broken = wide(1).with_points(wide(1).points * np.nan)
    data = {"narrow": clusters(), "wide": wide(0), "broken": broken}
    assert_equal(
        mc.analyze(data, scheduler=client, **OPTIONS, **options), mc.analyze(data, **OPTIONS, **options)
    )
    plan = len(cloudpickle.dumps(Plan.checked(options.get("measures"), {})))  # which every call carries
    assert max(sent) - plan < wide(0).points.nbytes / 50


def test_workers_read_files_themselves_and_the_command_resumes(client, sent, cli, tmp_path):
    np.savez(tmp_path / "layers.npz", labels=wide(0).codes, a=wide(0).points, b=wide(1).points)
    command = ["analyze", tmp_path / "layers.npz", "--n-draws", 20, "--format", "csv"]
    remote = [*command, "--scheduler", client.scheduler.address, "--out", tmp_path / "out"]
    assert cli(*remote).out == cli(*command).out
    plan = len(cloudpickle.dumps(Plan.checked(None, {})))
    assert max(sent) < plan + 24 * 24 * 8  # so not even a Gram matrix travels
    assert "2 of 2 cells were already measured" in cli(*remote).err


def test_a_file_that_workers_cannot_see_is_sent_to_them(client):
    def load(here=os.getpid()):  # noqa: B008
        if os.getpid() != here:
            raise FileNotFoundError
        return clusters()

    found = mc.analyze(Cells([Cell(Key(), load, portable=True)]), scheduler=client, **OPTIONS)
    assert_equal(found, mc.analyze(clusters(), **OPTIONS))


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
def test_a_worker_killed_half_way_changes_nothing(client, tmp_path):
    def load(name, manifolds, here=os.getpid()):  # noqa: B008
        if name == fatal and os.getpid() != here:
            with (tmp_path / "loads").open("a") as loads:
                loads.write("+")
            if (tmp_path / "loads").read_text() == "++":  # the load for measuring
                os.kill(os.getpid(), signal.SIGKILL)
        return manifolds

    data = layers(12)
    fatal = list(data)[6]
    cells = Cells(Cell(Key(layer=name), partial(load, name, data[name]), portable=True) for name in data)
    assert_equal(mc.analyze(cells, scheduler=client, **OPTIONS), mc.analyze(data, **OPTIONS))
    assert (tmp_path / "loads").read_text().startswith("+++")  # the fatal load came, and was made again


def test_an_error_on_a_worker_costs_only_its_cell(client, tmp_path):
    def load():
        if (tmp_path / "seen").exists():
            raise OSError("the disk is gone")
        (tmp_path / "seen").touch()
        return clusters()

    cells = Cells([Cell(Key(step=0), load, portable=True), Cell(Key(step=1), clusters)])
    errors = mc.analyze(cells, scheduler=client, control=False, **OPTIONS).to_pandas().error
    assert errors.tolist() == ["OSError: the disk is gone", None]


def test_bad_options_are_named(client):
    with pytest.raises(mc.InputError, match="No Dask scheduler answers"):
        mc.analyze(clusters(), scheduler="nonsense://")
    with pytest.raises(mc.InputError, match="The device is"):
        mc.analyze(clusters(), scheduler=client, device="gpu")
