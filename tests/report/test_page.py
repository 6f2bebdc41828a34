import json
import re
import subprocess
import sys

import numpy as np
import pytest
from support.fabricated_results import SHAPES, fabricate, keep_only, make_failed, make_inseparable

import manicap as mc
from manicap.measures.declaration import Description, Value
from manicap.report import tables, write_report


def page_data(path):
    text = re.search(r'<script id="data".*?>(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    return json.loads(text, parse_constant=pytest.fail)


SECTIONS = {
    "steps": "lead layers steps heatmap confusion estimate-0 theory further",
    "one layer's steps": "lead steps confusion estimate-0 theory further",
    "steps and epochs": "lead layers steps epochs heatmap confusion estimate-0 theory further",
    "a sweep": "lead key-2 confusion estimate-0 theory further",
    "all failed": "",
    "never separable": "lead layers confusion estimate-0 further",
    "capacity alone": "lead layers",
    "dimension alone": "lead layers steps heatmap",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_study_gets_the_sections_that_fit_it(shape, tmp_path):
    sections = list(page_data(write_report(SHAPES[shape](), tmp_path))["charts"])
    assert sections == SECTIONS[shape].split() if shape in SECTIONS else sections[:2] == ["lead", "layers"]


def ragged_runs(seed):
    """One to three runs with random keys, gaps and failures."""
    rng = np.random.default_rng(seed)
    levels = {"labellings": ("word", "speaker"), "steps": (-10, 0, 10), "epochs": (0, 1, 2), "layers": "abc"}
    further = {"seed": (0, 1, 2), "session": (0, 1), "width": (8, 16), "model": ("x", "y")}

    def edit(row):
        if (chance := rng.random()) < 0.2:
            (make_failed if chance < 0.1 else make_inseparable)(row)
        keep_only("capacity", "separable", "error")(row)

    def run():
        keys = {name: values if rng.random() < 0.5 else (None,) for name, values in levels.items()}
        keys |= {name: values for name, values in further.items() if rng.random() < 0.25}
        results = fabricate(**keys, capacity=rng.uniform(0.1, 0.5, 2000), edit=edit)
        kept = rng.random(len(results.to_pandas()) // 2) < 0.8
        return results.select(np.r_[True, kept[1:]].repeat(2))

    return {f"run {number}": run() for number in range(rng.integers(1, 4))}


@pytest.mark.parametrize("seed", range(4))
def test_any_ragged_study_has_a_report_that_speaks_of_its_differences(seed, tmp_path):
    runs = ragged_runs(seed)
    page = write_report(runs, tmp_path).read_text(encoding="utf-8")
    claims = re.search(r"<li>.*\b(rises|falls|is higher|peaks)\b", page[: page.index("<script")])
    assert bool(claims) == bool(len(mc.Results.concat(runs).differences()))


def test_a_real_study(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(10) + 2**60, 6)
    centers, noise = rng.normal(size=(10, 80)).repeat(6, axis=0), rng.normal(size=(60, 80))
    layers = {"noisy": 0.3 * centers + noise, "clean": 3 * centers + noise, "narrow": noise[:, :8]}
    mc.analyze({name: mc.Manifolds(points, labels) for name, points in layers.items()}, out=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"Capacity is higher in clean \([\d.]+\) than in noisy", page)
    assert "from pair dimension ×" in page
    assert "In 1 of 3 layers (narrow), the manifolds are not separable" in page
    columns = page_data(tmp_path / "report.html")["tables"]["table-per_manifold"]["columns"]
    assert columns[1]["texts"][1] == str(2**60 + 1)


def test_an_unknown_measure_and_its_table_appear(tmp_path):
    value = Value("spikiness", "Spikiness", meaning="How spiky the manifolds are.", role="score")
    rows = [{"layer": name, "control": "none", "spikiness": 1.0 + len(name)} for name in ("a", "bb")]
    splits = [{"layer": "bb", "control": "none", "split": "animate", "capacity": 0.5}]
    results = mc.Results(rows, measures=[Description("spiky", 1, (value,))], tables={"per_split": splits})
    path = write_report(results, tmp_path)
    data = page_data(path)
    assert data["charts"]["layers"][0]["panels"][0]["series"][0]["y"] == [2, 3]
    assert [column["title"] for column in data["tables"]["table-per_split"]["columns"]] == [
        "split",
        "capacity",
    ]
    assert "how spiky the manifolds are." in path.read_text(encoding="utf-8")


def test_a_long_table_keeps_the_rows_around_the_best_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_ROWS", 20)
    table = page_data(write_report(fabricate(steps=range(3)), tmp_path))["tables"]["table-per_manifold"]
    assert table["opening"].items() <= {"layer": "block", "step": 1}.items()
    assert len(table["columns"][0]["codes"]) == 18
    assert "3 of 12 conditions. per_manifold.csv has all" in table["note"]


def test_writing_a_page_imports_no_plotting_library(tmp_path):
    script = (
        "import sys, manicap as mc;"
        "mc.Results.load(sys.argv[1]).report(sys.argv[1]);"
        "print({'matplotlib', 'plotly.graph_objs', 'numba'} & set(sys.modules))"
    )
    fabricate().save(tmp_path)
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"


def test_a_path_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"File exists: .*file"):
        write_report(fabricate(), tmp_path / "file")


def test_a_notebook_shows_findings_and_the_table_with_names_as_text():
    html = fabricate(["<script>", "</pre><b>"])._repr_html_()
    assert "Capacity is higher in" in html
    assert html.count("&lt;/pre&gt;&lt;b&gt;") >= 2
    assert "<script" not in html
    assert "<b>" not in html
