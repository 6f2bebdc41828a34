import csv
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.study import clusters, layers

import manicap as mc

AWKWARD = ["=1+1", "</script>", "NA", "07", "", "'quoted", "-3", " @x", 'a,"b"\r\nc', "1e5", "nan", "詞"]


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_pandas(), second.to_pandas(), check_exact=True)
    assert list(first.tables) == list(second.tables)
    for name, frame in first.tables.items():
        pd.testing.assert_frame_equal(frame, second.tables[name], check_exact=True)
    np.testing.assert_equal(first.arrays, second.arrays)
    for name in ("settings", "versions", "devices", "measures", "key_names"):
        assert getattr(first, name) == getattr(second, name)


def test_awkward_names_stay_text_and_load_back(tmp_path):
    manifolds = clusters(n_manifolds=len(AWKWARD), n_points=2, names=AWKWARD)
    results = mc.analyze(dict.fromkeys(AWKWARD, manifolds), n_draws=20, control=False, out=tmp_path)
    loaded = mc.Results.load(tmp_path)
    assert_same(loaded, results)
    assert loaded.to_pandas().layer.tolist() == AWKWARD
    assert loaded.per_manifold.label.tolist() == AWKWARD * len(AWKWARD)
    written = [
        "'=1+1",
        "</script>",
        "NA",
        "07",
        "",
        "''quoted",
        "'-3",
        "' @x",
        'a,"b"\r\nc',
        "1e5",
        "nan",
        "詞",
    ]
    for name, column in {"results.csv": "layer", "per_manifold.csv": "label"}.items():
        text = (tmp_path / name).read_bytes().decode()
        assert [row[column] for row in csv.DictReader(io.StringIO(text, newline=""))][:12] == written
        assert ',"07",' in text


def test_the_table_starts_with_every_key_of_a_cell():
    assert list(mc.Results([]).to_pandas())[:5] == ["manifolds", "layer", "step", "epoch", "control"]


def test_gaps_and_numpy_values_become_plain_in_columns_of_any_type():
    rows = [
        {"layer": np.str_("a"), "step": np.int64(1), "capacity": np.float32(0.5), "center_rank": np.nan},
        {"layer": np.nan, "step": 2, "separable": np.True_, "center_rank": 3},
    ]
    results = mc.Results(rows)
    assert results.to_csv().splitlines()[1:] == [',"a",1,,,,,,0.5,,,,,', ",,2,,,,,,,3,True,,,"]
    assert_same(mc.Results(results.to_pandas()), results)


def test_labels_keep_their_type(tmp_path):
    names = [7, "7", -1, 2.5, b"bytes", ("a", 1)]
    mc.analyze(clusters(names=names), n_draws=20, control=False).save(tmp_path)
    assert mc.Results.load(tmp_path).per_manifold.label.tolist() == [7, "7", -1, 2.5, "bytes", "('a', 1)"]


@given(st.lists(st.tuples(st.text(), st.floats(), st.none() | st.integers(-99, 99)), min_size=1, max_size=4))
def test_any_table_survives_saving_and_csv(rows):
    results = mc.Results([{"layer": name, "capacity": value, "step": step} for name, value, step in rows])
    with tempfile.TemporaryDirectory() as folder:
        results.save(folder)
        assert_same(mc.Results.load(folder), results)
    read = list(csv.DictReader(io.StringIO(results.to_csv(), newline="")))
    assert [row["layer"].removeprefix("'") for row in read] == [row[0] for row in rows]
    np.testing.assert_array_equal([float(row["capacity"] or "nan") for row in read], [row[1] for row in rows])
    strict = json.loads(results.to_json(), parse_constant=pytest.fail)
    assert [row["step"] for row in strict] == [row[2] for row in rows]


def test_results_saved_in_format_1_always_load():
    folder = Path(__file__).parent / "saved-format-1"
    results, expected = mc.Results.load(folder), pd.read_csv(folder / "results.csv")
    table = results.to_pandas()
    assert table.layer.tolist() == ["=1+1", "=1+1", "07", "07", "dead", "dead"]
    assert table.separable.tolist() == [True, True, True, False, pd.NA, pd.NA]
    assert "constant" in table.error[4]
    numbers = expected.select_dtypes("number").columns.drop("step")
    np.testing.assert_allclose(table[numbers].astype(float), expected[numbers], rtol=1e-12)
    assert set(results.per_manifold.label) == {"NA", "</script>", "c", "d"}
    assert results.curves.separable_fraction.max() == 1
    assert results.settings["n_draws"] == 20
    assert results.versions["manicap"] == "0.1.0"


def test_format_1_claims_nothing_and_survives_being_saved_as_format_2(tmp_path):
    results = mc.Results.load(Path(__file__).parent / "saved-format-1")
    assert results.differences().empty and not results.above_control().above.any()
    assert "interval" not in results.methods()
    with pytest.raises(mc.InputError, match="measure them again"):
        results.compare("layer", "=1+1", "07")
    results.save(tmp_path)
    assert_same(mc.Results.load(tmp_path), results)


def test_joined_results_keep_their_tests_and_can_be_parted_again(tmp_path):
    options = {"measures": "capacity,meanfield", "n_draws": 20}
    first, second = mc.analyze(layers(2), **options), mc.analyze(layers(2), normalize="zscore", **options)
    joined = mc.Results.concat({"raw": first, "scaled": second}, key="model")
    assert joined.settings["normalize"] == {"raw": None, "scaled": "zscore"}
    joined.save(tmp_path)
    assert_same(loaded := mc.Results.load(tmp_path), joined)
    part = loaded.select(loaded.to_pandas().model == "scaled")
    pd.testing.assert_frame_equal(part.per_manifold.drop(columns="model"), second.per_manifold)
    pd.testing.assert_frame_equal(
        part.compare("layer", "layer0", "layer1").drop(columns="model"),
        second.compare("layer", "layer0", "layer1"),
    )
    with pytest.raises(mc.InputError, match="Two of these results hold layer 'layer0'"):
        mc.Results.concat([first, second])
    with pytest.raises(mc.InputError, match="already have a column 'layer'"):
        mc.Results.concat({"a": first}, key="layer")


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "There is no"), ("{", "damaged"), ("[]", "damaged"), ('{"format_version": 3}', "has format 3")],
)
def test_a_folder_that_cannot_be_loaded_says_why(tmp_path, text, cause):
    if text:
        (tmp_path / "manicap.json").write_text(text)
    with pytest.raises(mc.InputError, match=cause):
        mc.Results.load(tmp_path)


def test_results_saved_in_format_2_always_load_with_their_tests():
    folder = Path(__file__).parent / "saved-format-2"
    results = mc.Results.load(folder)
    assert results.to_csv() == (folder / "results.csv").read_text()
    assert (results.key_names[-1], len(results.per_pair)) == ("model", 6)
    first = results.differences().iloc[0]
    assert (first["first"], first["second"], first["model"]) == ("early", "late", "=net") and first.low > 1
    assert results.above_control().above.tolist() == [False, True]
