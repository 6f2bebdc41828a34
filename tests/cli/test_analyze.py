import json

import numpy as np
import pytest
from support.study import clusters

import manicap as mc


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "responses.npz"
    layers = {"[bold]v1": clusters(0).points, "dead": np.zeros((24, 3)), "it": clusters(1).points}
    np.savez(path, labels=clusters().labels.astype(int), Session=np.arange(24) % 4, **layers)
    return path


def test_the_command_prints_a_table_and_writes_the_folder(cli, file, tmp_path):
    run = cli("analyze", file, "--out", tmp_path / "out")
    assert run.status == 0
    line = next(line for line in run.out.splitlines() if line.startswith("[bold]v1"))
    assert float(line.split()[2]) == pytest.approx(mc.capacity(clusters(0)).capacity, abs=0.005)
    assert "Could not measure layer 'dead'" in run.err
    assert "'Session' (a list of 24" in run.err
    assert (tmp_path / "out" / "results.csv").read_text() == mc.analyze(file).to_csv()
    assert "[bold]v1" in (tmp_path / "out" / "report.html").read_text()
    assert "[bold]v1" in mc.Results.load(tmp_path / "out")._repr_html_()


def test_options_give_the_numbers_of_the_python_call(cli, file):
    flags = "--measures meanfield --no-control --n-manifolds 4 --n-points 3 --repeats 2 --n-draws 20 --seed 4"
    run = cli("analyze", file, *flags.split(), "--margin", 0.1, "--center-rank", 0, "--format", "csv")
    options = {"n_manifolds": 4, "n_points": 3, "repeats": 2, "n_draws": 20, "margin": 0.1, "center_rank": 0}
    assert run.out == mc.analyze(file, measures="meanfield", control=False, rng=4, **options).to_csv()


@pytest.mark.parametrize("labels", [["labels,session"], ["labels", "--labels", "SESSION"]])
def test_json_has_a_row_for_each_labelling_and_layer(cli, file, labels):
    run = cli("analyze", file, "--labels", *labels, "--n-draws", 20, "--no-control", "--format", "json")
    rows = json.loads(run.out)
    assert [(row["manifolds"], row["n_manifolds"]) for row in rows] == [("labels", 6)] * 3 + [
        ("Session", 4)
    ] * 3
    assert [row["capacity"] is None for row in rows] == [False, True, False] * 2


def test_the_options_for_reading_reach_the_reader_and_the_settings(cli, tmp_path):
    points = clusters().points
    rows = [
        f"{label};{index % 5};{x:.3f};{y:.3f};"
        for index, (label, (x, y)) in enumerate(zip(clusters().labels, points[:, :2], strict=True))
    ]
    (tmp_path / "v1.csv").write_text("\n".join(["Word;pupil;x;y;z", *rows]))
    flags = "--labels word --layers v1 --ignore pupil --missing drop-features --decimal . --n-draws 5"
    run = cli("analyze", tmp_path / "v1.csv", *flags.split(), "--out", tmp_path / "out")
    assert "24 points in 6 categories" in run.err and "'pupil' (as asked)" in run.err
    results = mc.Results.load(tmp_path / "out")
    assert set(results.to_pandas().n_features) == {2}
    assert (results.settings["ignore"], results.settings["missing"]) == ("pupil", "drop-features")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--labels word", "no column or variable called 'word'"),
        ("--device abacus", "abacus"),
        ("--measures size", "Choose from"),
        ("--repeats 3", "--n-points"),
    ],
)
def test_bad_input_exits_with_status_2(cli, file, flags, cause):
    run = cli("analyze", file, *flags.split())
    assert (run.status, run.out) == (2, "")
    assert cause in run.err
