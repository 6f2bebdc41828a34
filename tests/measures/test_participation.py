"""The corrected participation ratio, against its definition and against the truth of a population."""

import itertools

import numpy as np
import pytest

import manicap as mc


def measured(points, **options):
    return mc.total_dimension(mc.Manifolds(points, np.arange(len(points)) % 2, **options))


@pytest.mark.parametrize("n_features", [3, 9], ids=["narrow", "wide"])
@pytest.mark.parametrize("sampled", ["points", "points,features"])
def test_it_averages_over_different_points_and_features(n_features, sampled, device):
    generator = np.random.default_rng(0)
    points = 5 + generator.standard_normal((8, 1)) + 0.3 * generator.standard_normal((8, n_features))
    first, second, third, fourth = points[np.transpose(list(itertools.permutations(range(8), 4)))]
    one, other = first - second, third - fourth
    kept = 1 - np.eye(n_features) * ("features" in sampled)
    expected = np.sum(one**2 @ kept * other**2) / np.sum((one * other) @ kept * (one * other))
    found = mc.total_dimension(mc.Manifolds(points, np.arange(8) % 2, sampled=sampled), device=device)
    assert found.corrected_participation_ratio == pytest.approx(expected)


def test_small_samples_find_the_dimension_of_their_population():
    generator = np.random.default_rng(0)
    found = [measured(generator.normal(size=(60, 20)) @ generator.normal(size=(20, 50))) for _ in range(20)]
    assert np.mean([each.corrected_participation_ratio for each in found]) == pytest.approx(20, rel=0.05)
    assert np.mean([each.participation_ratio for each in found]) < 13


@pytest.mark.parametrize(("area", "expected"), [("V4", 7.62503362), ("IT", 18.92351740)])
def test_it_is_what_the_authors_program_gives(area, expected, shared):
    with np.load(shared / "data" / "recordings" / "majaj_hong.npz") as saved:
        assert measured(saved[area]).corrected_participation_ratio == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(3, 10), (100, 50), (20, 1)], ids=["three points", "white", "one feature"])
def test_it_is_missing_where_the_sample_cannot_tell(shape):
    found = measured(np.random.default_rng(0).standard_normal(shape))
    assert np.isnan(found.corrected_participation_ratio) and found.participation_ratio >= 1
