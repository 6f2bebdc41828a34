"""Geometry from the exact solver, against other programs' values, spheres, and a plain loop over NNLS."""

import json

import numpy as np
import pytest

import manicap as mc


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "reference" / "geometry.expected.json").read_text())


def real_layer(shared, key):
    file, layer = key.split("/")
    if file != "majaj_hong":
        with np.load(shared / "reference" / f"{file}.npz") as saved:
            return mc.Manifolds(saved[layer], saved["labels"], sampled="points")
    with np.load(shared / "data" / "recordings" / "majaj_hong.npz") as saved:
        objects = saved["object"]
        rows = np.concatenate([np.flatnonzero(objects == name)[:20] for name in np.unique(objects)])
        return mc.Manifolds(saved[layer][rows], objects[rows], sampled="points")


def assert_close_to(found, reference):
    for name, value in reference.items():
        assert getattr(found, name) == pytest.approx(value, rel=0.1 if "alignment" in name else 0.05), name
    assert found.capacity == pytest.approx(
        found.utility * (1 + found.radius**-2) / found.dimension, rel=1e-12
    )


@pytest.mark.parametrize(
    "key", ["words/layer_00", "words/layer_07", "speakers/layer_00", "speakers/layer_07"]
)
def test_pairs_of_real_layers(shared, expected, key):
    assert_close_to(mc.geometry(real_layer(shared, key)), expected[key]["pairs"])


def test_it_has_smaller_and_less_aligned_manifolds_than_v4(shared, expected):
    v4, it = (mc.geometry(real_layer(shared, f"majaj_hong/{area}")) for area in ("V4", "IT"))
    assert_close_to(v4, expected["majaj_hong/V4"]["pairs"])
    assert_close_to(it, expected["majaj_hong/IT"]["pairs"])
    assert it.interval_of("dimension")[1] < v4.interval_of("dimension")[0]
    assert it.interval_of("radius")[1] < v4.interval_of("radius")[0]
    assert it.axis_alignment < 0.6 * v4.axis_alignment
