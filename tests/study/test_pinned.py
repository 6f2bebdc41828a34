"""The numbers of release 0.1.0, from 4,000 draws. An estimator may change, but not what it estimates."""

import pytest
from support.study import clusters

import manicap as mc

# For the true labels and the shuffled ones, and how far random draws may move them.
WHOLE = {
    "lower_bound": (0.25, 0.25, 1e-4),
    "capacity": (0.85889, 0.2475, 0.025),
    "empirical_capacity": (0.86331, 0.243, 0.1),
    "meanfield_capacity": (0.77581, 0.2225, 0.025),
    "radius": (0.47927, 1.8896, 0.01),
    "dimension": (3.0885, 5.5088, 0.02),
    "center_correlation": (0.12753, 0.2915, 1e-4),
    "participation_ratio": (12.282, 12.282, 1e-4),
    "explained_variance_dimension": (22, 22, 0),
}
SAMPLED = {
    "lower_bound": (0.33333, 0.33333, 1e-4),
    "capacity": (0.9828, 0.34014, 0.025),
    "meanfield_capacity": (0.86159, 0.31039, 0.025),
    "center_correlation": (0.15864, 0.26864, 1e-4),
    "participation_ratio": (9.547, 9.547, 1e-4),
}


@pytest.mark.parametrize(
    ("options", "pinned"),
    [
        ({"measures": "capacity,empirical_capacity,meanfield,total_dimension"}, WHOLE),
        (
            {"measures": "capacity,meanfield,total_dimension", "n_manifolds": 8, "n_points": 6, "repeats": 3},
            SAMPLED,
        ),
    ],
)
def test_a_study_gives_the_released_numbers(options, pinned):
    table = mc.analyze(
        clusters(n_manifolds=10, n_points=8, n_features=90), n_draws=2000, **options
    ).to_pandas()
    for column, (*values, tolerance) in pinned.items():
        assert table[column].tolist() == pytest.approx(values, rel=tolerance), column
