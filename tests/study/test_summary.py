import re

import pytest

from manicap import Results

VALUES = {
    "n_manifolds": 50,
    "n_points": 1000,
    "n_features": 768,
    "lower_bound": 0.1,
    "capacity": 0.4432,
    "capacity_low": 0.4211,
    "capacity_high": 0.4663,
    "separable": True,
    "meanfield_capacity": 0.4551,
    "radius": 0.704,
    "dimension": 15.23,
    "center_correlation": 0.071,
    "participation_ratio": 2499.4,
    "explained_variance_dimension": 3136,
}
SHUFFLED = {"control": "shuffled", "capacity": 0.1011, "meanfield_capacity": 0.0962, "radius": 1.61}


def results(*cells, **options):
    rows = [VALUES | {"control": "none"} | cell | control for cell in cells for control in ({}, SHUFFLED)]
    return Results(rows, **options)


def test_a_cell_is_one_line_with_its_control_beside_it():
    text = results({"manifolds": "word", "layer": "layer_07"}).summary(width=100)
    assert text.startswith("word: 50 manifolds, 1,000 points, 768 features, capacity floor 0.100\n")
    (line,) = [line for line in text.splitlines() if line.startswith("layer_07")]
    assert (
        " ".join(line.split())
        == "layer_07 0.443 [0.421, 0.466] (0.101) 0.455 (0.096) 0.704 15.2 0.071 2499 3136"
    )


@pytest.mark.parametrize("width", [70, 80, 100])
def test_narrow_terminals_lose_no_number(width):
    extra = {"empirical_capacity": 0.4377, "probe_accuracy": 0.987}
    cells = [{"layer": f"encoder.layers.{n}.attention", "n_features": 710_016 + n} | extra for n in range(2)]
    text = results(*cells).summary(width=width)
    assert max(map(len, text.splitlines())) <= width
    assert {"710,017", "0.443", "(0.101)", "0.438", "0.987", "15.2", "2499", "3136"} <= set(text.split())


def test_names_are_shown_as_text():
    text = repr(results({"layer": "[bold]x[/]"}, {"layer": "a\x1b[2J\nb"}))
    assert "\n[bold]x[/] " in text
    assert "\n'a\\x1b[2J\\nb' " in text


def test_missing_values_say_why():
    cells = [
        {"layer": "narrow", "capacity": None, "capacity_low": None, "separable": False},
        {"layer": "dead", "error": "Constant."} | dict.fromkeys(VALUES),
    ]
    text = repr(results(*cells))
    assert re.search(r"\nnarrow +n/s ", text)
    assert re.search(r"\ndead +failed ", text)
    assert "n/s: not separable" in " ".join(text.split())


def test_a_study_of_time_steps_shows_the_peak_of_each_layer():
    cells = [
        {"layer": f"gru{layer}", "step": 20 * step, "capacity": 0.5 - abs(step - 40 - layer) / 1000}
        for layer in range(12)
        for step in range(100)
    ]
    text = repr(results(*cells, settings={"step_unit": "ms"}))
    assert re.findall(r"\ngru(\d+) +(\d+) +0\.500", text) == [(f"{n}", f"{800 + 20 * n}") for n in range(12)]
    assert "step (ms)" in text
    assert "12 of 1,200 cells" in " ".join(text.split())
    assert len(text.splitlines()) < 40


def test_a_study_of_epochs_shows_the_first_and_last():
    cells = [{"layer": f"conv{layer}", "epoch": epoch} for epoch in range(9) for layer in range(10)]
    assert re.findall(r"\nconv0 +(\d+) ", results(*cells).summary(width=200)) == ["0", "8"]
