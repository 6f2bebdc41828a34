"""Real activations, against values that other programs computed."""

import json

import numpy as np
import pytest

import manicap as mc


@pytest.fixture(
    scope="module", params=[(f, n) for f in ("words", "speakers") for n in (0, 4, 7, 12)], ids=str
)
def layer(request, shared):
    file, name = request.param[0], f"layer_{request.param[1]:02}"
    with np.load(shared / "reference" / f"{file}.npz") as saved:
        manifolds = mc.Manifolds(saved[name], saved["labels"]).cached()
    return manifolds, json.loads((shared / "reference" / f"{file}.expected.json").read_text())[name]


@pytest.mark.parametrize("measure", ["capacity", "empirical_capacity"])
def test_capacity(layer, measure):
    manifolds, expected = layer
    found = getattr(mc, measure)(manifolds)
    combined = np.hypot(found.standard_error, expected[f"{measure}_se"])
    assert found.capacity == pytest.approx(expected[measure], rel=0.03, abs=3 * combined)


def test_meanfield(layer):
    manifolds, expected = layer
    found = mc.meanfield(manifolds)
    assert found.center_correlation == pytest.approx(expected["center_correlation"], abs=1e-4)
    assert found.capacity == pytest.approx(expected["empirical_capacity"], rel=0.1)


def test_total_dimension(layer):
    manifolds, expected = layer
    found = mc.total_dimension(manifolds)
    assert found.participation_ratio == pytest.approx(expected["participation_ratio"], abs=0.01)
    assert found.explained_variance_dimension == expected["explained_variance_dimension"]


def test_the_order_of_the_rows_does_not_matter(layer):
    manifolds, _ = layer
    reordered = manifolds.take(np.random.default_rng(0).permutation(manifolds.n_points))
    before, after = mc.meanfield(manifolds), mc.meanfield(reordered)
    assert after.center_rank == before.center_rank
    assert after.capacity == pytest.approx(before.capacity, rel=0.03)
