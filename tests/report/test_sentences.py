import numpy as np
import pytest
from support.fabricated_results import SHAPES, fabricate, make_failed, make_inseparable

import manicap as mc
from manicap.report import findings


def text(runs):
    return " ".join(sentence for sentences in findings(runs).values() for sentence in sentences)


@pytest.mark.parametrize(
    ("capacity", "expected"),
    [
        (
            [0.1, 0.2, 0.4, 0.3],
            "rises 4.0×, from 0.100 in input to a peak of 0.400 in block, then falls to 0.300",
        ),
        ([0.1, 0.2, 0.3, 0.4], "rises 4.0×, from 0.100 in input to 0.400 in head."),
        ([0.1, 0.2, 0.402, 0.4], "to 0.402 in block, and does not clearly fall after that."),
        ([0.4, 0.3, 0.2, 0.15], "falls from 0.400 in input to 0.150 in head."),
        ([0.4, 0.2, 0.3, 0.399], "dips to 0.200 in conv, from a high of 0.400 in input."),
        ([0.2, 0.204, 0.199, 0.202], "stays between 0.199 and 0.204: no difference between layers exceeds"),
    ],
)
def test_the_course_through_the_layers(capacity, expected):
    assert expected in text(fabricate(capacity=capacity))


def test_noise_is_seldom_called_a_change_or_structure():
    """The best of 16 noisy layers is far above the worst, so a plain test would claim a rise most times."""
    rng = np.random.default_rng(0)
    layers = [f"layer{index}" for index in range(16)]

    def add_noise(row):
        row["capacity"] += row["capacity_se"] * rng.normal()

    texts = [text(fabricate(layers, capacity=[0.1] * 16, labels="ab", edit=add_noise)) for _ in range(40)]
    assert sum("no difference between layers" not in each for each in texts) <= 4
    assert sum("beat shuffled" in each for each in texts) <= 4


def test_few_repeats_need_a_larger_difference():
    capacity = [0.2, 0.2, 0.2, 0.215]  # 5.1 standard errors; Student's t with 2 degrees of freedom needs 7.6
    assert "rises" in text(fabricate(capacity=capacity))
    assert "rises" not in text(fabricate(capacity=capacity, settings={"repeats": 2}))


def test_one_cell():
    said = text(fabricate([None], capacity=[0.25]))
    assert "Capacity is 0.250 ± 0.0049 (95% interval)." in said
    assert "2.5× the floor of 2/M = 0.100 and 2.5× the value with shuffled labels (0.100)" in said


def test_no_structure_and_no_control():
    assert "Nothing here shows" in text(fabricate([None], capacity=[0.101]))
    assert "no shuffled control" in text(fabricate(control=False))


def test_exact_and_mean_field_capacity_are_never_compared():
    def edit(row):
        if row["control"] == "shuffled":
            make_inseparable(row)
        row["meanfield_capacity"] = 0.08

    said = text(fabricate(capacity=[0.1] * 4, edit=edit))
    assert "not clearly apart from the value with shuffled labels (0.0800, comparing mean-field" in said
    assert "beat" not in said


def test_geometry_is_offered_only_where_it_moves_the_right_way():
    def edit(row):
        row.update(radius={"input": 1.0}.get(row["layer"], 2.0), center_correlation=0.1)

    said = text(fabricate(edit=edit))
    assert "goes with lower dimension (12.3 to 4.55), despite higher radius (1.00 to 2.00)." in said
    assert "no clear change in centre correlation" in said
    flat = fabricate(edit=lambda row: row.update(radius=1.0, dimension=5.0, center_correlation=0.1))
    assert "not explained by the geometry" in text(flat)


def test_training_is_judged_layer_by_layer():
    def losing(depth, time, training):
        return 0.4 - 0.2 * depth * training

    said = text(fabricate(epochs=(0, 0.5, 3), capacity=losing))
    assert "From epoch 0 to epoch 3, capacity falls in 3 of 4 layers." in said
    assert "in head, from 0.400 to 0.200 (0.50×)" in said
    assert "no change in capacity exceeds" in text(fabricate(epochs=(0, 3), capacity=[0.2] * 4))


def test_steps_are_in_their_unit():
    assert "to a peak of 0.450 at 0 ms" in text(SHAPES["steps"]())
    assert "to a peak of 0.304 at step 4" in text(SHAPES["one layer's steps"]())


def test_cells_without_a_value_are_named_with_what_helps():
    said = text(SHAPES["trouble"]())
    assert "Across the 2 layers that have a value" in said
    assert "In 1 of 4 layers (head), the manifolds are not separable" in said
    assert "Fewer points or manifolds help" in said
    assert "failed in 1 of 4 layers (conv): Every point is the same." in said
    assert text(fabricate(edit=make_failed)) == "Measuring failed in all 4 layers: Every point is the same."
    assert "mean-field capacity rises" in text(SHAPES["never separable"]())


def test_runs_are_ranked_only_beyond_their_errors():
    runs = {
        name: fabricate([None], capacity=[value]) for name, value in {"a": 0.2, "b": 0.4, "c": 0.398}.items()
    }
    assert findings(runs)["Comparison"] == [
        "The best capacity in b (0.400) is higher than in a (0.200), and not clearly apart from c (0.398)."
    ]
    runs["a"] = fabricate([None], capacity=[0.2], labels="xyz")
    assert "numbers of manifolds or points differ" in findings(runs)["Comparison"][0]


def test_numbered_layers_do_not_read_as_values():
    assert "0.120 in layer 0 to" in text(fabricate(["0", "1", "2"]))


@pytest.mark.parametrize(("n_manifolds", "n_points"), [(4, 5), (8, 10)])
def test_meaningless_labels_are_seldom_said_to_beat_shuffled_ones(n_manifolds, n_points):
    labels = np.repeat(np.arange(n_manifolds), n_points)
    noises = (
        np.random.default_rng(seed).normal(size=(len(labels), 100)) / np.arange(1, 101) for seed in range(20)
    )
    texts = [text(mc.analyze(mc.Manifolds(points, labels), measures="capacity")) for points in noises]
    assert sum("Nothing here shows" not in each for each in texts) <= 1
