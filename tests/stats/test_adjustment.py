import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from manicap.stats.adjustment import holm, permutation_p_values


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.01, 0.5))
def test_holm_rejects_what_stepping_down_by_hand_does(p, level):
    rejected = 0
    while rejected < len(p) and sorted(p)[rejected] * (len(p) - rejected) < level:
        rejected += 1
    assert (holm(np.array([np.nan, *p])) < level).sum() == rejected


def test_a_family_of_correlated_cells_without_structure_has_a_claim_one_time_in_twenty():
    generator = np.random.default_rng(0)
    families = generator.normal(size=(2000, 1, 100)) + generator.normal(size=(2000, 8, 100))
    found = np.array([permutation_p_values(np.arange(1, 9)[:, None] * values) for values in families])
    assert abs((found[:, 0] <= 0.05).mean() - 0.05) < 0.01
    assert abs((found[:, 1].min(axis=1) <= 0.05).mean() - 0.05) < 0.015
