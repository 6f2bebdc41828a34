"""Few-shot accuracy against published values, and against brute force in the space of the features."""

import itertools
import json

import numpy as np
import pytest

import manicap as mc
from manicap.measures.few_shot_theory import Theory
from manicap.measures.scatter import Scatter


def unequal_clusters(n_features=12):
    generator = np.random.default_rng(0)
    labels = generator.permutation(np.repeat(np.arange(3), [6, 8, 7]))
    noise = (1 + labels[:, None] / 2) * generator.standard_normal((len(labels), n_features))
    return 0.6 * generator.standard_normal((3, n_features))[labels] + noise, labels


@pytest.mark.parametrize("name", ["words/layer_00", "speakers/layer_07", "majaj_hong/V4", "majaj_hong/IT"])
def test_real_layers_have_the_reference_accuracy(name, shared):
    file, layer = name.split("/")
    folder, labels = ("data/recordings", "object") if file == "majaj_hong" else ("reference", "labels")
    with np.load(shared / folder / f"{file}.npz") as saved:
        manifolds = mc.Manifolds(saved[layer], saved[labels], sampled=())
    manifolds = manifolds.take(np.concatenate([rows[:20] for rows in manifolds.members]))
    expected = json.loads((shared / "reference" / "geometry.expected.json").read_text())[name]
    assert mc.few_shot(manifolds).accuracy == pytest.approx(expected["few_shot_accuracy"], abs=0.01)


@pytest.mark.parametrize(("area", "published"), [("V4", 6.248), ("IT", 15.437)])
def test_categories_have_the_published_participation_ratio(area, published, shared):
    with np.load(shared / "data" / "recordings" / "majaj_hong.npz") as saved:
        found = mc.few_shot(mc.Manifolds(saved[area], saved["category"], sampled=()))
    assert found.dimension == pytest.approx(published, abs=5e-4)
    assert found.per_manifold.dimension.mean() == pytest.approx(found.dimension)


def test_shuffled_labels_are_at_chance():
    found = mc.few_shot(mc.synthetic.balls(30, 20, 100, radius=1, dimension=10).shuffled())
    assert (found.accuracy, found.predicted_accuracy) == pytest.approx((0.5, 0.5), abs=0.015)


@pytest.mark.parametrize("discrete", [False, True], ids=["continuous", "with ties"])
def test_the_accuracy_is_that_over_every_choice_of_examples(discrete, device):
    points, labels = unequal_clusters()
    points = np.sign(points) if discrete else points
    shares = []
    for own, other in itertools.permutations([points[labels == label] for label in range(3)], 2):
        rivals = np.array([np.mean(two, axis=0) for two in itertools.combinations(other, 2)])
        margins = [
            np.sum((point - rivals) ** 2, axis=1) - np.sum((point - own[list(two)].mean(axis=0)) ** 2)
            for two in itertools.combinations(range(len(own)), 2)
            for point in np.delete(own, two, axis=0)
        ]
        shares.append(np.mean(np.heaviside(margins, 0.5)))
    found = mc.few_shot(mc.Manifolds(points, labels), shots=2, device=device)
    assert found.accuracy == pytest.approx(np.mean(shares), abs=3 * found.standard_error)
    on_host = mc.few_shot(mc.Manifolds(points, labels), shots=2, device="cpu")
    assert found.interval == pytest.approx(on_host.interval, rel=1e-5)


def test_the_parts_of_the_theory_follow_from_covariances(device):
    points, labels = unequal_clusters()
    parts = []
    for a, b in itertools.permutations([points[labels == label] for label in range(3)], 2):
        gap, own, other = a.mean(axis=0) - b.mean(axis=0), np.cov(a.T), np.cov(b.T)
        signal = (gap @ gap - own.trace() / len(a) - other.trace() / len(b)) / own.trace()
        overlap = gap @ (own + other / 3) @ gap / own.trace() ** 2
        parts.append([signal, other.trace() / own.trace() - 1, own.trace() ** 2 / np.sum(own**2), overlap])
    found = mc.few_shot(mc.Manifolds(points, labels), shots=3, device=device)
    assert [found.signal, found.bias, found.dimension, found.overlap] == pytest.approx(np.mean(parts, axis=0))


def test_the_influence_of_a_feature_is_what_leaving_it_out_changes():
    points, labels = unequal_clusters(n_features=150)
    points -= points.mean(axis=0)
    whole = Theory(Scatter(points @ points.T, labels), np.arange(21), 2)
    without = [
        Theory(Scatter(points @ points.T - np.outer(each, each), labels), np.arange(21), 2)
        for each in points.T[:20]
    ]
    changes = np.array([theory.accuracy - whole.accuracy for theory in without])
    np.testing.assert_allclose(whole.feature_changes(points[:, :20]), changes, atol=0.1 * changes.std())


def test_too_few_points_for_the_shots_are_refused():
    with pytest.raises(mc.InputError, match=r"needs 6 points .* has only 6\. .* fewer shots"):
        mc.few_shot(mc.Manifolds(*unequal_clusters()), shots=6)
