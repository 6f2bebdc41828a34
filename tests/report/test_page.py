import json
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.fabricated_results import SHAPES, fabricate

import manicap as mc
from manicap.report import write_report
from manicap.report.tables import plain


def page_data(path):
    text = re.search(r'<script id="data".*?>(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    return json.loads(text, parse_constant=pytest.fail)


SECTIONS = {
    "steps": "layers heatmap steps theory further",
    "one layer's steps": "steps theory further",
    "epochs": "layers epochs theory further",
    "steps and epochs": "layers heatmap steps epochs theory further",
    "trouble in time": "layers heatmap steps theory further",
    "all failed": "",
    "never separable": "layers further",
    "capacity alone": "layers",
    "dimension alone": "layers heatmap steps",
    "other layers": "layers heatmap steps epochs theory further",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_study_gets_the_sections_that_fit_it(shape, tmp_path):
    data = page_data(write_report(SHAPES[shape](), tmp_path))
    assert list(data["sections"]) == SECTIONS.get(shape, "layers theory further").split()


def test_a_real_study(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(10) + 2**60, 6)
    centers, noise = rng.normal(size=(10, 80)).repeat(6, axis=0), rng.normal(size=(60, 80))
    layers = {"noisy": 0.3 * centers + noise, "clean": 3 * centers + noise, "narrow": noise[:, :8]}
    mc.analyze(
        {name: mc.Manifolds(points, labels) for name, points in layers.items()}, out=tmp_path, n_draws=50
    )
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"capacity rises [\d.]+×, from [\d.]+ in noisy to [\d.]+ in clean", page)
    assert "In 1 of 3 layers (narrow), the manifolds are not separable" in page
    assert page_data(tmp_path / "report.html")["manifolds"]["columns"][0]["values"][1] == str(2**60 + 1)


def test_a_large_study_gives_a_page_of_modest_size(tmp_path):
    layers, labels = [f"rnn{index}" for index in range(12)], [f"word{index}" for index in range(50)]
    path = write_report(fabricate(layers, steps=range(100), labels=labels), tmp_path / "large.html")
    assert len(page_data(path)["manifolds"]["cells"]) == 1200
    assert path.stat().st_size - write_report(fabricate(), tmp_path).stat().st_size < 3e6


def test_writing_a_page_imports_no_plotting_library(tmp_path):
    script = (
        "import sys, manicap as mc;"
        "mc.Results([{'control': 'none', 'capacity': 1.0}]).report(sys.argv[1]);"
        "print({'matplotlib', 'plotly.graph_objs', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"


def test_a_path_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"File exists: .*file"):
        write_report(fabricate(), tmp_path / "file")


def test_a_notebook_shows_findings_and_the_table_with_names_as_text():
    html = fabricate(["<script>", "</pre><b>"])._repr_html_()
    assert "Across layers, capacity rises" in html
    assert html.count("&lt;/pre&gt;&lt;b&gt;") >= 2
    assert "<script" not in html
    assert "<b>" not in html


@given(st.floats(min_value=1e-12, max_value=1e12))
def test_numbers_keep_five_digits(value):
    assert plain([value, -value, 0.0, np.nan, np.inf]) == [
        *(pytest.approx(signed, rel=5.1e-5) for signed in (value, -value)),
        *(0, None, None),
    ]
