"""Intervals of the mean-field values, dimensions, accuracies and NC1, against independent samples.

`python -m benchmarks.calibration.descriptions` does the same on many more populations.
"""

from dataclasses import replace

import numpy as np
import pytest
from support.coverage import coverage
from support.populations import BOTH, POINTS, Simulated

import manicap as mc
from manicap.data.devices import named_device
from manicap.data.stack import Stack
from manicap.measures.registry import registered

VALUES = {
    "meanfield": ["capacity", "radius", "dimension", "center_correlation"],
    "total_dimension": ["participation_ratio", "corrected_participation_ratio"],
    "few_shot": ["accuracy"],
    "probe": ["accuracy"],
    "collapse": ["nc1"],
}
FEWER_SPLITS = {"probe": {"n_splits": 3}}


@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize(
    "population",
    [Simulated("poisson", 8, 10, 40, POINTS), Simulated("gaussian", 8, 12, 40, BOTH, groups="crossed")],
    ids=str,
)
def test_intervals_cover_without_being_far_too_wide(name, population):
    measure, options = getattr(mc, name), FEWER_SPLITS.get(name, {})
    results = [measure(population.sample(seed), rng=seed, n_jobs=1, **options) for seed in range(30)]
    for attribute in VALUES[name]:
        found = coverage([results], attribute)
        # Of 30 intervals that each cover 95%, five or more miss once in sixty times.
        assert found.covered >= 26 / 30 and found.width < 2.3, attribute


@pytest.mark.parametrize("measure", [mc.probe, mc.few_shot])
def test_a_perfect_score_on_few_points_leaves_room_for_errors(measure):
    found = measure(Simulated(n_manifolds=2, n_points=10, strength=5).sample(0))
    assert found.accuracy == 1 and found.interval[1] == 1
    # Twenty successes are not unusual at a rate of 0.9.
    assert 0.8 < found.interval[0] < 0.9


@pytest.mark.parametrize("name", VALUES)
def test_cells_of_a_stack_have_the_values_and_intervals_that_they_have_alone(name, device):
    if device == "cpu":
        pytest.skip("the host takes one cell at a time")
    population = Simulated(n_points=12, n_features=40, groups="crossed", strength=0.4)
    cells = [replace(population, layer=layer).sample(0) for layer in range(2)]
    measure = registered()[name]
    options = {option.name: option.default for option in measure.options if option.default is not None}
    together = measure.function(Stack.on(named_device(device), cells), rng=0, n_jobs=1, **options)
    for cell, found in zip(cells, together, strict=True):
        alone = getattr(mc, name)(cell, device="cpu")
        for attribute in VALUES[name]:
            assert np.isfinite(alone.interval_of(attribute)).all()
            assert found.interval_of(attribute) == pytest.approx(alone.interval_of(attribute), rel=0.01)
