"""What the report claims, set against the numbers that the results were made from."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fabricated_results import MS, SHAPES, fabricate, make_inseparable
from support.study import clusters

import manicap as mc
from manicap import Results
from manicap.report import findings
from manicap.report.wording import number, plain_number, ratio

CLAIM = re.compile(r"\b(rises|falls|peaks?|dips?|higher|lower)\b")
SILENCE = "That is no evidence that there is none."


def said(runs):
    return " ".join(sentence for sentences in findings(runs).values() for sentence in sentences)


def over_time(values, **options):
    steps = range(-100, 100 * len(values) - 100, 100)
    return fabricate([None], steps=steps, capacity=values, settings=MS, pairs=False, **options)


def test_a_peak_is_found_though_the_ends_are_equal():
    # With 1% of noise in each cell, a ratio's interval reaches 1.96 × √2 × 1% to either side.
    assert findings(over_time([0.33, 0.73, 0.33]))[""][0] == (
        "Over time, capacity rises from 0.330 at -100 ms to a peak of 0.730 at 0 ms (2.21×, 95% interval "
        "2.15–2.27), then falls to 0.330 at 100 ms (0.45×, 95% interval 0.44–0.46)."
    )
    assert "Capacity peaks in b (0.730)" in said(fabricate("abc", capacity=[0.33, 0.73, 0.33]))


def test_a_peak_that_levels_off_claims_no_fall():
    text = findings(over_time([0.2, 0.5, 0.495]))[""][0]
    assert re.search(r"to a peak of 0.500 at 0 ms \(2.50×.*\)\. No fall from there passes the test\.$", text)


def test_a_dip_is_found():
    assert "to a dip of 0.200 at 0 ms" in said(over_time([0.6, 0.2, 0.6]))
    assert "dips to its lowest in b (0.200)" in said(fabricate("abc", capacity=[0.6, 0.2, 0.5]))


@pytest.mark.parametrize("areas", [("V4", "IT"), ("IT", "V4")])
def test_claims_about_layers_need_no_order(areas):
    text = said(fabricate(areas, capacity=[{"V4": 0.2, "IT": 0.3}[area] for area in areas]))
    assert text.startswith(
        "Capacity is higher in IT (0.300) than in V4 (0.200; ratio 1.50×, 95% interval 1.46–1.54)"
    )
    assert "From V4 to IT, pair capacity rises" in text


def test_a_cell_is_no_peak_beside_a_higher_one_that_could_not_be_compared():
    def edit(row):
        row["n_points"] += 6 * (row["layer"] == "d")

    text = said(fabricate("abcd", capacity=[0.2, 0.4, 0.2, 0.9], edit=edit))
    assert "is higher in b" in text
    assert "peaks" not in text
    assert re.search(r"those of unlike size could not be compared\. Measure them with --match", text)


@settings(max_examples=25, deadline=None)
@given(st.lists(st.sampled_from([0.2, 0.205, 0.21, 0.3, 0.5]), min_size=2, max_size=6), st.booleans())
def test_the_report_claims_something_exactly_when_there_are_differences(values, is_time):
    def edit(row):
        for name in [name for name in row if name.startswith("pair_")]:
            del row[name]

    options = {"control": False, "edit": edit}
    results = (
        over_time(values, **options)
        if is_time
        else fabricate("abcdef"[: len(values)], capacity=values, **options)
    )
    text, found = said(results), results.differences().query("value == 'capacity'")
    assert bool(CLAIM.search(text)) == bool(len(found)) == (SILENCE not in text)
    tested = {f"{each:.2f}" for each in [*found.ratio, *1 / found.ratio]}
    assert set(re.findall(r"([\d.]+)×", text)) <= tested


def test_cells_of_unlike_size_are_not_said_to_have_been_tested():
    text = said({"few": fabricate([None], labels="abcde"), "many": fabricate([None], capacity=[0.9])})
    assert "could not be compared" in text
    assert SILENCE not in text
    assert not CLAIM.search(text)


def test_one_cell_is_given_with_its_interval_and_against_its_control():
    assert findings(fabricate([None], capacity=[0.3]))[""][::2] == [
        "Capacity is 0.300 (95% interval 0.294–0.306).",
        "Capacity is above its shuffled control. The ratio to the control is 3.00×, 95% interval 2.92–3.08.",
    ]
    assert said(fabricate([None], capacity=[0.101])).endswith(f"shuffled control passes the test. {SILENCE}")
    assert "There is no shuffled control" in said(SHAPES["no control"]())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.1, 0.1, 0.3, 0.3], ["from 100 ms on.", "Nothing before 0 ms is found above it."]),
        ([0.1, 0.3, 0.3, 0.1], ["from 0 ms to 100 ms."]),
        ([0.1, 0.3, 0.1, 0.3], ["from 0 ms on with gaps."]),
        ([0.3, 0.3, 0.3, 0.3], ["Before 0 ms, it is already above it"]),
    ],
)
def test_onsets(values, expected):
    text = said(over_time(values))
    assert [phrase for phrase in expected if phrase not in text] == []


def test_any_key_has_a_course():
    assert "capacity rises from 0.200 at width 16 to 0.400 at width 64 (2.00×" in said(SHAPES["a sweep"]())
    text = said(fabricate([None], epochs=(0, 12500), capacity=[0.1, 0.3]))
    assert "Over training, capacity rises from 0.100 at epoch 0 to 0.300 at epoch 12,500" in text
    found = findings(fabricate("ab", task=("easy", "hard"), capacity=[0.4, 0.4, 0.2, 0.2]))
    assert list(found) == ["Comparison", "easy", "hard"]
    assert "higher in easy (0.400) than in hard (0.200; ratio 2.00×" in found["Comparison"][0]


def test_runs_that_already_have_the_key_run():
    inner = {
        name: fabricate([None], run=(1, 2), capacity=[value] * 2) for name, value in [("a", 0.2), ("b", 0.4)]
    }
    assert "is higher in b (0.400) than in a (0.200" in said(inner)


@pytest.mark.parametrize("bent", [1, 1.2], ids=["exact", "broken by averaging"])
def test_the_factors_multiply_out(bent):
    def edit(row):
        radius, dimension, utility = {"a": (2, 12, 0.8), "b": (1, 6, 0.8)}[row["layer"]]
        pair = utility * (1 + radius**-2) / dimension * (bent if row["layer"] == "b" else 1)
        row.update(pair_radius=radius, pair_dimension=dimension, pair_utility=utility, pair_capacity=pair)

    text = said(fabricate("ab", capacity=[0.2, 0.4], edit=edit))
    assert "2.00 from pair dimension × 1.60 from pair radius × 1.00 from pair utility = 3.20" in text
    assert ("the gap to 3.84 comes from" in text) == (bent != 1)
    assert "pair radius falls from 2.00 to 1.00" in text
    assert not re.search("pair utility (rises|falls)", text)


def test_factors_are_given_but_no_change_is_claimed_where_the_geometry_passes_no_test():
    def edit(row):
        radius = {"a": 1.0, "b": 0.99}[row["layer"]]
        row.update(pair_radius=radius, pair_dimension=4.0, pair_capacity=0.2 * (1 + radius**-2))

    text = said(fabricate("ab", capacity=[0.2, 0.4], edit=edit))
    assert "does not itself pass the test. As factors, that is 1.00 from pair dimension × 1.01" in text
    assert not re.search("rises|falls", text)


def test_printed_factors_give_the_printed_product():
    *factors, product = map(
        float, re.search(r"is (\S+) from.*× (\S+) .*× (\S+) from.*?= (\d+\.\d+)", said(fabricate())).groups()
    )
    assert math.prod(factors) == pytest.approx(product, abs=0.005)


def test_one_observation_is_not_generalised_from():
    text = said(SHAPES["sessions"]())
    assert "Values are means over 4 sessions" in text
    assert "There is only one session with a value for 4 of 16 conditions" in text
    assert "in head" not in text


def test_a_model_beside_sessions_stands_on_its_own_replicates():
    runs = {"brain": fabricate("ab", session=range(3)), "model": fabricate("ab", capacity=[0.2, 0.4])}
    text = " ".join(findings(runs)["model"])
    assert text.startswith("Capacity is higher in b (0.400)")
    assert "session" not in text


def test_structure_in_one_session_of_three_is_told_as_true_of_that_session_alone():
    data = [mc.synthetic.gaussian(6, 8, 60, rng=seed) for seed in (1, 2)]
    data.append(clusters(n_points=8, n_features=60))
    runs = {number: mc.analyze(each, measures="capacity") for number, each in enumerate(data)}
    text = said(mc.Results.concat(runs, key="session"))
    assert "No excess of capacity" in text
    assert "Within single sessions, capacity is above its baseline in 1 of 3 tests." in text


def test_what_could_not_be_measured_is_named_with_its_remedy():
    text = said(SHAPES["trouble"]())
    assert re.search(r"In 1 of 4 layers \(head\), the manifolds are not separable.*?--match", text)
    assert "Measuring failed in 1 of 4 layers (conv): Every point is the same." in text
    assert "mean-field" not in said(fabricate(edit=make_inseparable)).lower()


def test_where_mean_field_theory_does_not_apply():
    def dominated(row):
        row["meanfield_capacity"] = 0.76 if row["layer"] == "conv" else row["meanfield_capacity"]

    def uneven(row):
        row.update(n_points=121, lower_bound=0.3)

    assert "does not apply: it assumes many manifolds" in said(fabricate(labels="abcd"))
    assert re.search(
        r"\(conv\), the theory.*gives 0.760, far from the floor, 0.100", said(fabricate(edit=dominated))
    )
    assert "does not apply" not in said(fabricate(edit=uneven)) + said(fabricate())


def test_results_of_format_1_claim_nothing_and_say_why():
    text = said(Results.load(Path(__file__).parents[1] / "study" / "saved-format-1"))
    assert not CLAIM.search(text)
    assert "above" not in text
    assert SILENCE not in text
    assert "an earlier manicap saved" in text


def test_numbers():
    assert list(map(number, [0.3125, 0.09996, 99.96, 12345.5, 0, np.inf])) == [
        "0.313",
        "0.100",
        "100",
        "12,346",
        "0.00",
        "∞",
    ]
    assert list(map(plain_number, [12500.0, 1 / 3, 1e-5, 1234.5])) == [
        "12,500",
        "0.3333",
        "0.00001",
        "1234.5",
    ]
    assert ratio(1.01, 1.002, 1.018) == "1.010×, 95% interval 1.002–1.018"
