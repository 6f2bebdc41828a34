import gc
import threading
import time
import weakref

import pytest
from support.study import THREE, clusters, layers

import manicap as mc
from manicap.data.cells import Cell, Cells, Key
from manicap.study import executors, scheduler


def most_cells_in_memory(n_jobs, *, n_bytes=0, constant=False):
    alive, counts = weakref.WeakSet(), []

    def load():
        manifolds = clusters()
        if constant and counts:
            manifolds = mc.Manifolds(0 * manifolds.points, manifolds.labels)
        alive.add(manifolds)
        counts.append(len(alive))
        time.sleep(0.02)  # lets other threads load theirs
        return manifolds

    cells = Cells(Cell(Key(step=step), load, n_bytes) for step in range(10))
    gc.disable()  # a reference cycle would hold cells until some later collection
    try:
        assert len(mc.analyze(cells, measures="total_dimension", n_jobs=n_jobs).to_pandas()) == 20
    finally:
        gc.enable()
    return max(counts)


@pytest.mark.parametrize("constant", [False, True])
def test_only_the_cells_in_flight_are_in_memory(constant):
    assert most_cells_in_memory(1, constant=constant) == 1
    assert 2 <= most_cells_in_memory(3, constant=constant) <= 3


def test_large_cells_run_one_at_a_time(monkeypatch):
    assert most_cells_in_memory(3, n_bytes=scheduler.MEMORY_BUDGET) == 1
    monkeypatch.setattr(scheduler, "MEMORY_BUDGET", clusters().points.nbytes)
    assert most_cells_in_memory(3) == 1


def test_ctrl_c_stops_every_thread_and_keeps_what_was_finished(tmp_path, calls, before_measure, caplog):
    armed = [True]

    def interrupt(_):
        if armed and len(calls) > 10 and threading.current_thread() is threading.main_thread():
            armed.clear()
            raise KeyboardInterrupt

    before_measure("meanfield", interrupt)
    with pytest.raises(KeyboardInterrupt):
        mc.analyze(layers(20), measures=THREE, n_draws=20, out=tmp_path, n_jobs=2)
    assert 10 < len(calls) < 20 * 5 - 1
    assert "resume" in caplog.text
    with pytest.raises(mc.InputError, match="has not finished"):
        mc.Results.load(tmp_path)
    mc.analyze(layers(20), measures=THREE, n_draws=20, out=tmp_path)
    assert len(calls) - 20 * 5 in (0, 1)  # the other thread's measurement is abandoned, and made again


def test_threads_keep_no_gram_matrix_of_a_finished_cell(before_measure):
    clouds, counts = weakref.WeakSet(), []

    def count(manifolds):
        clouds.add(manifolds.cloud)
        counts.append(len(clouds))

    before_measure("capacity", count)
    # Enough draws that each measure offers work to the other thread, which is busy with its own cells.
    mc.analyze(layers(12), measures="capacity", control=False, n_draws=3000, n_jobs=2)
    assert max(counts) <= 2


@pytest.mark.parametrize("auto", [True, False])
def test_a_card_that_fails_during_a_study_is_left_unless_it_was_asked_for(
    before_measure, monkeypatch, caplog, auto
):
    torch = pytest.importorskip("torch")

    def fail_on_the_card(stack):
        if stack.cloud.device != "cpu":
            raise RuntimeError("CUDA error: an illegal memory access was encountered")

    before_measure("meanfield", fail_on_the_card)
    monkeypatch.setattr("manicap.data.devices._trusted", {})
    monkeypatch.setattr(executors, "may_have_gpu", lambda: True)
    monkeypatch.setattr(executors, "choose_device", lambda *_: torch.device("cpu", 0))
    options = {"measures": "total_dimension,meanfield", "n_draws": 20}
    results = mc.analyze(layers(3), device="auto" if auto else "torch-cpu", **options)
    table, expected = results.to_pandas(), mc.analyze(layers(3), device="cpu", **options).to_pandas()
    if auto:
        assert table.radius.equals(expected.radius) and table.error.isna().all()
        assert caplog.text.count("Going on with the CPU") == 1
        assert results.devices == ["cpu", "cpu:0"]
    else:
        assert table.error.str.contains("illegal memory access").all()
