import numpy as np
import pytest
from scipy.stats import zscore
from support.study import clusters

import manicap as mc
from manicap.data.sampling import Sampler, Sampling


def drawn(manifolds, seed=0, **options):
    return Sampler(manifolds, Sampling(**options)).draw(seed)


def test_every_cell_of_one_width_gets_the_same_features_and_each_seed_others():
    numbered = clusters().with_points(np.tile(np.arange(40.0), (24, 1)))
    first, again, other = (drawn(numbered, seed, n_features=9).manifolds.points[0] for seed in (0, 0, 1))
    assert len(set(first)) == 9 and (first == again).all() and (first != other).any()
    with pytest.raises(mc.InputError, match="only 40 features"):
        drawn(numbered, n_features=41)


@pytest.mark.parametrize(("how", "by_hand"), [("zscore", zscore), ("sqrt", np.sqrt)])
def test_normalizing_gives_the_numbers_of_doing_it_by_hand(how, by_hand):
    counts = np.random.default_rng(0).poisson(np.geomspace(2, 200, 40), (24, 40))
    with_silent = clusters().with_points(np.c_[counts, np.zeros(24, int)])
    found = mc.analyze(with_silent, measures="total_dimension", normalize=how).to_pandas()
    expected = mc.total_dimension(clusters().with_points(by_hand(counts)))
    assert found.participation_ratio[0] == pytest.approx(expected.participation_ratio)


def test_normalizing_does_not_turn_the_rounding_of_half_precision_into_dimensions():
    generator = np.random.default_rng(0)
    points = (generator.normal(size=(60, 4)) @ generator.normal(size=(4, 200))).astype(np.float16)
    sample = drawn(mc.Manifolds(points, np.arange(60) % 6), normalize="zscore").manifolds
    assert not mc.capacity(sample).separable


def test_what_cannot_be_normalized_says_why():
    with pytest.raises(mc.InputError, match="counts and rates"):
        drawn(clusters(), normalize="sqrt")
    with pytest.raises(mc.InputError, match="Gram matrix"):
        drawn(mc.Manifolds.from_gram(np.eye(4), list("aabb")), normalize="zscore")


def test_a_choice_of_features_is_noise_even_where_they_are_all_there_are():
    layer = mc.Manifolds(clusters().points, clusters().labels, sampled="points")
    assert drawn(layer).manifolds.sampled == ("points",)
    sample = drawn(layer, n_features=10)
    assert (sample.manifolds.sampled, sample.sampled) == (("points", "features"), ("points",))
    assert sample.shares == {"points": 1, "features": 0.25}
