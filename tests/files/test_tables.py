import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support.files import CODES, LABELS, POINTS, UNITS, frame

from manicap import InputError, read

COUNTS = np.random.default_rng(1).poisson(3, POINTS.shape)
AREAS = ["MT", "MST", "LIP", "FEF", "PFC", "OFC", "ACC", "TEO", "CAT"]
CLEAN = frame().to_csv(index=False)


@pytest.fixture
def load(tmp_path):
    def load(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "x.csv").write_bytes(text.encode())
        return read(tmp_path / "x.csv", **options).cells[0].load()

    return load


def with_line(number, change):
    lines = CLEAN.splitlines()
    lines[number - 1] = change(lines[number - 1])
    return "\n".join(lines)


@given(
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", ",,"]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n  \n"]),
    title=st.sampled_from(["", "\ufeff", "Session 3, day 2; V1\n\n", "Exported,2024\nLabels,4\n", "sep=;\n"]),
    index=st.booleans(),
    quoting=st.sampled_from([0, 1]),
    label_last=st.booleans(),
    values=st.sampled_from([POINTS, COUNTS, POINTS * 1e-30 / 7]),
    names=st.sampled_from([UNITS, AREAS, range(9)]),
)
def test_however_it_is_saved_a_table_is_the_same(
    tmp_path_factory, style, end, title, index, quoting, label_last, values, names
):
    table = pd.DataFrame(values, columns=names)
    table.insert(9 * label_last, " Label ", LABELS)
    text = title + table.to_csv(sep=style[0], decimal=style[1], index=index, quoting=quoting)
    path = tmp_path_factory.mktemp("table") / "x.csv"
    path.write_bytes(text.replace("\n", end).encode())
    manifolds = read(path)["x"]
    assert_array_equal(manifolds.points, values)
    assert_array_equal(manifolds.labels, LABELS)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("-", "−"),
        frame().to_csv(sep=" ", index_label=False),
        frame().to_csv().replace(",labels", "Unnamed: 0,labels"),
        frame(note="slow,\nbut right").to_csv(),
        with_line(1, lambda line: line + "\n" + ",Hz" * 9),
        "# " + CLEAN,
        ",early,,,late\n" + CLEAN,
    ],
)
def test_other_habits(load, text):
    assert_array_equal(load(text).points, POINTS)


@pytest.mark.parametrize("values", [POINTS, COUNTS])
@pytest.mark.parametrize("names", [UNITS, AREAS])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Trial", [3, 9, 1, 4, 20, 7, 11, 15, 2, 8, 30, 5]),
        ("sessionID", [1] * 5 + [2] * 7),
        ("label2", CODES % 2),
        ("Versuch", np.random.default_rng(0).permutation(12)),
        ("Wiederholung", [1, 2, 3] * 4),
        ("colour", ["red", "blue", "7"] * 4),
        ("when", ["31.01.2024"] * 12),
    ],
)
def test_what_describes_the_trials_is_left_out_and_named(load, caplog, values, names, name, column):
    table = pd.DataFrame(values, columns=names).assign(labels=LABELS, **{name: column})
    assert_array_equal(load(table).points, values)
    assert repr(name) in caplog.text


@pytest.mark.parametrize(
    ("names", "values", "name", "column"),
    [
        (UNITS, POINTS, "pupil", POINTS[::-1, 0]),
        (AREAS, POINTS, "contrast", COUNTS[:, 0]),
        (AREAS, COUNTS, "angle", [0, 90] * 6),
        (AREAS, COUNTS, "animate", CODES > 3),
        (AREAS, POINTS, "reaction time", POINTS[::-1, 0]),
        (AREAS, COUNTS, "ori", [0, 45, 45, 90, 0, 0, 135, 0, 90, 45, 0, 0]),
        (AREAS, COUNTS, "richtig", COUNTS[::-1, 0] > 1),
        (range(9), POINTS, "9", CODES % 2),
    ],
)
def test_a_doubtful_column_is_asked_about(load, names, values, name, column):
    table = pd.DataFrame(values, columns=names).assign(labels=LABELS, **{name: column})
    with pytest.raises(InputError, match=f"'{name}' may describe the trials.*--ignore.*--features"):
        load(table)
    assert_array_equal(load(table, ignore=name.upper()).points, values)
    assert_array_equal(load(table, features=[str(each) for each in names]).points, values)
    assert_array_equal(load(table, features="*").points, np.column_stack([values, column]))


def test_a_short_series_of_factors_is_asked_about(load):
    with pytest.raises(InputError, match="'f1', 'f2', 'f3' may describe"):
        load(frame(f1=CODES % 2, f2=CODES % 3, f3=[0, 1] * 6))


def test_a_short_series_of_covariates_is_asked_about(load):
    with pytest.raises(InputError, match="'pos1', 'pos2', 'pos3' may describe"):
        load(frame(pos1=POINTS[::-1, 0], pos2=POINTS[::-1, 1], pos3=POINTS[::-1, 2]))


def test_factors_are_no_features_beside_as_many_units(load):
    table = frame().iloc[:, :4].assign(stim1=CODES % 2, stim2=CODES % 3, stim3=CODES)
    assert_array_equal(load(table).points, POINTS[:, :3])


def test_a_row_for_each_trial_and_unit_is_not_read_as_one_feature(load):
    table = frame(trial=range(12)).melt(["labels", "trial"], var_name="neuron", value_name="rate")
    with pytest.raises(InputError, match=r"only one feature, 'rate'.*pivot"):
        load(table)
    assert load(table, features="rate").points.shape == (108, 1)


def test_labels_in_an_unnamed_index_are_text(load):
    manifolds = load(pd.DataFrame(POINTS, LABELS, UNITS).to_csv(), labels="column 1")
    assert_array_equal(manifolds.labels, LABELS)


def test_labels_that_savetxt_wrote_are_plain_numbers(tmp_path):
    np.savetxt(tmp_path / "x.txt", np.column_stack([CODES / 2, POINTS]))
    assert read(tmp_path / "x.txt", labels="1")["1"]["x"].names == ("0.5", "1", "1.5", "2")


def test_labels_that_are_nearly_alike_get_a_notice(load, caplog):
    assert load(frame().assign(labels=["1", "1.0", "10"] * 4)).names == ("1", "1.0", "10")
    assert caplog.messages == ["'1' and '1.0' are taken as different labels."]


def test_a_header_of_numbers_does_not_say_which_way_the_points_lie(load, tmp_path):
    (tmp_path / "y.txt").write_text("\n".join(LABELS))
    clusters = pd.DataFrame(POINTS, columns=[3, 8, 12, 13, 40, 41, 57, 101, 99])
    for table in (pd.DataFrame(POINTS), pd.DataFrame(POINTS.T), clusters):
        assert_array_equal(load(table, labels="y.txt").points, POINTS)
    with pytest.raises(InputError, match="--point-axis"):
        load(pd.DataFrame(POINTS @ POINTS.T), labels="y.txt")


def test_without_a_header_columns_go_by_number(load):
    text = frame().assign(labels=CODES).to_csv(header=False, index=False)
    with pytest.raises(InputError, match="no header"):
        load(text)
    assert_array_equal(load(text, labels="1").points, POINTS)


def test_silent_and_selective_units_and_time_bins_are_features(load):
    values = np.column_stack([COUNTS, np.zeros(12), CODES == 2])
    table = pd.DataFrame(values).add_prefix("time").assign(labels=LABELS)
    assert_array_equal(load(table).points, values)


def test_a_second_labelling_is_no_feature_of_the_first(load, tmp_path):
    assert_array_equal(load(frame(angle=["00", "0"] * 6), labels="labels,Angle").points, POINTS)
    assert read(tmp_path / "x.csv", labels="angle")["angle"]["x"].names == ("00", "0")


def test_labels_differ_neither_by_spaces_nor_by_how_accents_are_stored(load):
    assert load(frame().assign(labels=["é", " e\u0301 ", "a", "A"] * 3)).names == ("é", "a", "A")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_line(3, lambda line: line.replace("NA,", "NA,about ")), "line 3, column 'unit1' has 'about"),
        (CLEAN + "Mean" + ",0.5" * 9, "'Mean', at line 14"),
        (with_line(4, lambda line: line + ",1"), "Line 4 .* more values"),
        (with_line(2, lambda line: line + ",1"), "[Ll]ine 2"),
        (with_line(13, lambda line: line[:30]), "Line 13 .* cut short"),
        (with_line(6, lambda line: line[2:]), "first at line 6.*drop-rows"),
        (with_line(12, str.upper), "'NULL' only at line 12"),
        (frame().assign(unit3="1,234.5").to_csv(), "column 'unit3' has '1,234.5'"),
        (frame().assign(unit3="#DIV/0!").to_csv(), "line 2, column 'unit3' has '#DIV/0!'"),
        (CLEAN.replace("labels", "word"), "no column or variable called 'labels'.*'word'"),
        (CLEAN.splitlines()[0], "no rows"),
        ("labels\tx\ty\na\t1,234\t5\nb\t2,500\t7", "'1,234' could be a fraction.*--decimal"),
    ],
)
def test_what_cannot_be_read_is_located(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_the_decimal_mark_can_be_given(load):
    assert load("labels\tx\ty\na\t1,234\t5\nb\t2,500\t7", decimal=",").points.tolist() == [
        [1.234, 5],
        [2.5, 7],
    ]


@pytest.mark.parametrize("mark", ["", "NaN", "n/a"])
def test_missing_values_are_located_by_line_and_column(load, mark):
    table = frame()
    table.loc[4, "unit6"] = np.nan
    text = "Title\n\n" + table.to_csv(na_rep=mark)
    with pytest.raises(InputError, match=r"line 8, and in feature 'unit6'.*drop-rows.*drop-features"):
        load(text)
    assert_array_equal(load(text, missing="drop-rows").points, np.delete(POINTS, 4, 0))
    assert_array_equal(load(text, missing="drop-features").points, np.delete(POINTS, 5, 1))


def test_rows_without_a_label_can_be_dropped(load):
    assert_array_equal(
        load(with_line(6, lambda line: line[2:]), missing="drop-rows").points, np.delete(POINTS, 4, 0)
    )


def test_each_sheet_is_a_layer(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        frame().to_excel(book, sheet_name="V1")
        frame().assign(labels=CODES).iloc[:, :5].to_excel(book, sheet_name="IT", index=False)
    layers = read(tmp_path / "book.xlsx")
    assert [(name, each.n_features, each.names[1]) for name, each in layers.items()] == [
        ("V1", 9, "07"),
        ("IT", 4, "2"),
    ]


def test_a_merged_cell_labels_all_its_rows(tmp_path):
    frame(trial=range(12)).set_index(["labels", "trial"]).to_excel(tmp_path / "x.xlsx")
    manifolds = read(tmp_path / "x.xlsx")["x"]
    assert_array_equal(manifolds.labels, LABELS)
    assert_array_equal(manifolds.points, POINTS)


def test_a_header_may_be_merged_with_the_row_of_units(tmp_path):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        pd.DataFrame([["", *["Hz"] * 9]], columns=frame().columns).to_excel(book, index=False)
        frame().to_excel(book, startrow=2, header=False, index=False)
        book.sheets["Sheet1"].merge_cells("A1:A2")
    assert_array_equal(read(tmp_path / "x.xlsx")["x"].points, POINTS)


def test_the_first_and_last_of_many_features_are_named(load, caplog):
    caplog.set_level(logging.INFO)
    load(pd.DataFrame(np.tile(POINTS, 2)).add_prefix("u").assign(labels=LABELS))
    assert "18 features: u0, u1, u2, u3, u4, u5, u6, u7, ..., u15, u16, u17" in caplog.text


def test_a_changed_file_is_read_again(load):
    assert load(frame()).points[0, 0] == POINTS[0, 0]
    assert load(frame().assign(unit1=POINTS[::-1, 0])).points[0, 0] == POINTS[-1, 0]


@pytest.mark.parametrize("name", ["target", "mouse", "word", "run"])
def test_no_column_of_fractions_is_dropped_for_its_name(load, name):
    assert_array_equal(
        load(pd.DataFrame(POINTS, columns=[name, *AREAS[1:]]).assign(label=LABELS)).points, POINTS
    )


@pytest.mark.parametrize("names", [AREAS, UNITS, None])
@pytest.mark.parametrize("order", ["in time", "by label", "shuffled"])
def test_a_clock_is_never_a_feature(load, names, order):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 9)), columns=names).assign(label=rng.integers(4, size=40))
    table["Uhrzeit" if names else 9] = 1.7e9 + rng.uniform(20, 40, 40).cumsum()
    table = {
        "in time": table,
        "by label": table.sort_values("label", kind="stable"),
        "shuffled": table.sample(frac=1, random_state=0),
    }[order]
    if names and order != "shuffled":
        assert load(table).n_features == 9
    else:
        with pytest.raises(InputError, match=r"'(Uhrzeit|9)' may"):
            load(table)


def test_a_label_with_one_row_is_asked_about_in_any_language(load):
    text = CLEAN + "平均" + ",0.5" * 9 + "\nÉcart type" + ",2" * 9
    with pytest.raises(InputError, match=r"'平均', at line 14; 'Écart type', at line 15.*--lone-rows"):
        load(text)
    assert_array_equal(load(text, lone_rows="drop").points, POINTS)
    assert load(text, lone_rows="keep").n_manifolds == 6


@pytest.mark.parametrize("summary", ["mean", "sum"])
def test_a_subtotal_after_each_category_is_no_category(load, summary):
    blocks = [block.set_index("labels") for _, block in frame().groupby("labels", sort=False)]
    table = pd.concat(part for block in blocks for part in (block, block.agg([summary]).round(4)))
    with pytest.raises(InputError, match="line 5 is the mean or sum of the rows above"):
        load(table.rename_axis("labels").to_csv())


@pytest.mark.parametrize("names", [UNITS, range(9)])
def test_joined_files_repeat_their_header(load, names):
    table = pd.DataFrame(POINTS, columns=names).assign(labels=LABELS)
    manifolds = load("".join(table[start : start + 4].to_csv(index=False) for start in (0, 4, 8)))
    assert_array_equal(manifolds.points, POINTS)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("mark", ",.' ")
@pytest.mark.parametrize("row", [0, 59])
def test_thousands_are_never_read_as_decimals(load, separator, mark, row):
    table = pd.DataFrame(np.random.default_rng(0).integers(900, 999, (60, 3)).astype(str), columns=UNITS[:3])
    table.loc[row, "unit2"] = f"1{mark}043"
    with pytest.raises(InputError, match=f"1{mark}043"):
        load(table.assign(labels=["a", "b"] * 30).to_csv(sep=separator, index=False))


def test_three_decimals_are_no_thousands(load):
    values = (POINTS + 20).round(3)
    table = pd.DataFrame(values, columns=UNITS).assign(labels=LABELS, trial=range(95, 107))
    table.index += 100
    assert_array_equal(load(table.to_csv(float_format="%.3f")).points, values)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"trial": range(12)}, {"Trial": [f"{number:03}" for number in range(12)]}),
        ({"trial_no": range(12)}, {"TrialID": np.arange(12.0)}),
        ({"trial": range(12)}, {"trial_start": range(0, 12000, 1000), "trial": range(12)}),
        ({"Versuch": range(1, 13)}, None),
        ({"file": [f"{number}.wav" for number in range(12)]}, None),
        ({"block": CODES, "trial": [1, 2, 3] * 4}, None),
    ],
)
def test_two_tables_are_joined_on_their_trials(load, tmp_path, ours, theirs):
    trials = pd.DataFrame({**(theirs or ours), "word": LABELS}).sample(frac=1, random_state=0)
    trials.to_csv(tmp_path / "trials.csv", index=False)
    assert_array_equal(load(frame(**ours).drop(columns="labels"), labels="trials.csv,word").labels, LABELS)


def test_trial_numbers_that_disagree_are_refused(load, tmp_path):
    rates = frame(trial=range(12)).drop(columns="labels")
    pd.DataFrame({"trial": range(1, 13), "word": LABELS}).to_csv(tmp_path / "trials.csv")
    with pytest.raises(InputError, match=r"only one has 0, 12"):
        load(rates, labels="trials.csv,word")
    both = load(rates, labels="trials.csv,word", missing="drop-rows")
    assert_array_equal(both.points, POINTS[1:])
    assert_array_equal(both.labels, LABELS[:-1])
    assert_array_equal(load(rates, labels="trials.csv,word", ignore="trial").labels, LABELS)
    pd.DataFrame({"word": LABELS})[::-1].to_csv(tmp_path / "trials.csv")
    with pytest.raises(InputError, match="same values in another order"):
        load(rates, labels="trials.csv,word")


def test_thousands_in_one_column_are_told_by_hundreds_in_another(load):
    with pytest.raises(InputError, match=r"'1\.043' could be"):
        load("labels\tx\ty\na\t1.043\t987\nb\t2.500\t640")


@pytest.mark.parametrize(("ours", "theirs"), [("block", "block"), ("trial", "trial_no")])
def test_a_shared_column_in_another_order_forbids_pairing_rows_as_they_stand(load, tmp_path, ours, theirs):
    rates = frame(**{ours: [1, 2, 3] * 4}).drop(columns="labels")
    trials = pd.DataFrame({theirs: [1, 2, 3] * 4, "word": LABELS})
    trials.to_csv(tmp_path / "trials.csv", index=False)
    assert_array_equal(load(rates, labels="trials.csv,word").labels, LABELS)
    trials[::-1].to_csv(tmp_path / "trials.csv", index=False)
    with pytest.raises(InputError, match="same values in another order"):
        load(rates, labels="trials.csv,word")
