import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support.study import THREE, clusters, layers

import manicap as mc
from manicap.study.folder import claimed
from manicap.study.store import fingerprint


def run(data, out, **options):
    return mc.analyze(data, out=out, **{"n_draws": 20, "measures": THREE} | options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def test_a_killed_run_resumes_to_the_same_bytes(tmp_path, calls):
    run(layers(30), tmp_path / "whole")
    calls.clear()
    # The last cell never loads, so the kill always comes before the end.
    script = """
import sys, time, manicap as mc
from manicap.data.cells import Cell, Cells, Key, as_cells
from support.study import THREE, layers
endless = Cells([Cell(Key(layer="last"), lambda: time.sleep(600))])
mc.analyze(as_cells(layers(29)) | endless, measures=THREE, n_draws=20, out=sys.argv[1], n_jobs=2)
"""
    out = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-c", script, out], cwd=Path(__file__).parents[1]) as process:
        while len(list(out.glob("finished-cells/*.json"))) < 10 and process.poll() is None:
            time.sleep(0.005)
        try:
            with pytest.raises(mc.InputError, match="Another run is writing"):
                run(pytest.fail, out)
        finally:
            process.kill()
    finished = sum(
        len(json.loads(path.read_text())["finished"]) for path in out.glob("finished-cells/*.json")
    )
    run(layers(30), out)
    assert finished >= 8 * 5
    assert len(calls) == 30 * 5 - finished
    assert contents(out) == contents(tmp_path / "whole")


def test_the_same_call_again_measures_and_moves_nothing(tmp_path, calls):
    options = {"measures": "all", "n_dichotomies": 5, "shots": 2, "n_points": 5, "repeats": 2}
    run(layers(2, n_points=6), tmp_path, **options)
    before = contents(tmp_path)
    calls.clear()
    run(layers(2, n_points=6), tmp_path, n_jobs=1, **options)
    assert calls == []
    assert contents(tmp_path) == before
    assert set(before) >= {"manicap.json", "results.csv", "per_manifold.csv", "curves.csv", "report.html"}
    assert not (tmp_path / "earlier").exists()


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"rng": 1}, {"capacity", "meanfield", "total_dimension"}),
        ({"sampled": "points"}, {"capacity", "meanfield", "total_dimension"}),
        ({"normalize": "zscore"}, {"capacity", "meanfield", "total_dimension"}),
        ({"n_permutations": 9}, set()),
        ({"n_draws": 21}, {"capacity", "meanfield"}),
        ({"margin": 0.1}, {"meanfield"}),
        ({"center_rank": 0}, {"meanfield"}),
        ({"n_points": 3}, {"capacity", "meanfield", "total_dimension"}),
        ({"measures": "capacity,probe"}, {"probe"}),
        ({"control": False}, set()),
    ],
    ids=lambda each: str(each) if isinstance(each, dict) else "",
)
def test_changed_settings_redo_what_they_affect_and_keep_the_old_results(tmp_path, calls, change, redone):
    run(clusters(n_points=5), tmp_path)
    before = contents(tmp_path)
    calls.clear()
    run(clusters(n_points=5), tmp_path, **change)
    assert set(calls) == redone
    assert (tmp_path / "results.csv").read_text() == run(clusters(n_points=5), None, **change).to_csv()
    assert contents(tmp_path / "earlier" / "1") == before


def test_only_a_changed_layer_is_measured_again(tmp_path, calls, caplog):
    first = run(layers(3), tmp_path)
    data = layers(3) | {"layer1": clusters(9)}
    calls.clear()
    second = run(data, tmp_path)
    assert len(calls) == 5
    assert second.to_csv() == run(data, None).to_csv()
    assert str(tmp_path / "earlier" / "1") in caplog.text
    run(layers(1), tmp_path)
    assert [mc.Results.load(tmp_path / "earlier" / n).to_csv() for n in "12"] == [
        first.to_csv(),
        second.to_csv(),
    ]


def test_the_fingerprint_sees_every_value_and_label_but_not_the_layout():
    manifolds = clusters()
    points, labels = manifolds.points, manifolds.labels
    nudged = points.copy()
    nudged[-1, -1] = np.nextafter(nudged[-1, -1], 9)
    different = [
        manifolds,
        mc.Manifolds(nudged, labels),
        mc.Manifolds(points.view(np.int64), labels),
        manifolds.relabeled([*labels[:-1], 0]),
        manifolds.relabeled(labels.astype(str)),
        mc.Manifolds(points, labels, groups=np.arange(24) % 2),
    ]
    assert len(set(map(fingerprint, different))) == len(different)
    assert fingerprint(mc.Manifolds(np.asfortranarray(points), labels)) == fingerprint(manifolds)


def test_a_cell_file_cut_short_is_measured_again(tmp_path):
    first = run(clusters(), tmp_path)
    (path,) = tmp_path.glob("finished-cells/*")
    path.write_bytes(path.read_bytes()[:100])
    assert run(clusters(), tmp_path).to_csv() == first.to_csv()


def test_a_failure_is_tried_again(tmp_path, before_measure):
    failures = [MemoryError()]

    def fail_once(_):
        if failures:
            raise failures.pop()

    before_measure("capacity", fail_once)
    assert run(clusters, tmp_path, source="same").to_pandas().error.any()
    assert not run(clusters, tmp_path, source="same").to_pandas().error.any()


def test_a_known_source_is_not_even_loaded(tmp_path):
    loads = []

    def data():
        loads.append(1)
        return layers(2)

    options = {"source": "weights 1", "settings": {"model": Path("net"), "layers": ("a", "b")}}
    first = run(data, tmp_path, **options)
    assert run(data, tmp_path, **options).to_csv() == first.to_csv()
    assert first.settings["layers"] == ["a", "b"]
    assert len(loads) == 1
    assert not (tmp_path / "earlier").exists()
    for count, change in enumerate(
        [{"rng": 1}, {"rng": 1, "source": "weights 2"}, *[{"source": None}] * 2], 2
    ):
        run(data, tmp_path, **options | change)
        assert len(loads) == count


def test_other_files_in_the_folder_are_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(mc.InputError, match=r"holds results\.csv"):
        run(pytest.fail, tmp_path)
    with pytest.raises(mc.InputError, match="as a folder"):
        run(pytest.fail, tmp_path / "notes.txt")
    assert contents(tmp_path) == {"notes.txt": b"mine", "results.csv": b"mine"}

    (tmp_path / "results.csv").unlink()
    run(clusters(), tmp_path)
    (tmp_path / "results.csv").write_text("edited")
    run(clusters(), tmp_path)
    assert (tmp_path / "earlier" / "1" / "results.csv").read_text() == "edited"
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_saving_into_a_folder_in_use_is_refused(tmp_path):
    with claimed(tmp_path), pytest.raises(mc.InputError, match="Another run"):
        mc.Results([{"capacity": 0.1}]).save(tmp_path)


def test_equal_cells_of_a_first_run_are_not_said_to_be_resumed(tmp_path, caplog):
    with caplog.at_level("INFO", "manicap"):
        run(dict.fromkeys("ab", layers(1)["layer0"]), tmp_path, n_jobs=1)
    assert "Wrote" in caplog.text and "already" not in caplog.text


@pytest.mark.parametrize("by_path", [True, False])
def test_a_file_that_is_saved_again_during_a_run_leaves_nothing_wrong(tmp_path, before_measure, by_path):
    path, out, old, new = tmp_path / "layer.npy", tmp_path / "out", clusters(0), clusters(1)
    np.save(path, old.points)
    np.save(tmp_path / "labels.npy", old.codes)
    os.utime(path, (0, 0))
    pending = [new.points]

    def data():
        if by_path:
            return mc.read(path, labels=tmp_path / "labels.npy")
        return mc.Manifolds(np.load(path, mmap_mode="r"), old.codes)

    before_measure("meanfield", lambda _: pending and np.save(path, pending.pop()))
    with pytest.raises(mc.InputError, match=r"layer\.npy was saved again"):
        run(data, out)
    for manifolds in (new, old):
        np.save(path, manifolds.points)
        found, expected = run(data, out).to_pandas(), run(manifolds, None).to_pandas()
        assert found.drop(columns=["manifolds", "layer"]).equals(
            expected.drop(columns=["manifolds", "layer"])
        )
