"""The rounding of half precision is no dimension, and exact small numbers are not taken for it."""

import numpy as np
import pytest
import safetensors.torch
import torch

import manicap as mc
from manicap.data.arrays import relative_step

RNG = np.random.default_rng(0)
LOW_RANK = torch.tensor(RNG.standard_normal((120, 8)) @ RNG.standard_normal((8, 300)))
LABELS = np.arange(120) % 6


def rank(manifolds):
    return manifolds.cloud().factor().ranks[0]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("scale", [1e-2, 1, 1e3])
def test_rounding_adds_no_dimension_however_the_values_are_held(dtype, scale):
    rounded = (scale * LOW_RANK).to(dtype)
    mostly_zero = torch.cat([rounded, torch.zeros(120, 700, dtype=dtype)], 1)
    for points in (rounded, rounded.float().numpy(), rounded.double().numpy(), mostly_zero):
        manifolds = mc.Manifolds(points, LABELS)
        assert rank(manifolds) == rank(manifolds.take(np.arange(60))) == 8


def test_rounding_in_a_file(tmp_path):
    tensors = {"x": LOW_RANK.bfloat16(), "labels": torch.tensor(LABELS)}
    safetensors.torch.save_file(tensors, tmp_path / "a.safetensors")
    assert rank(mc.read(tmp_path / "a.safetensors")["x"]) == 8


def test_real_dimensions_survive_rounding():
    points = RNG.standard_normal((120, 300)) / np.arange(1, 301) ** 0.75
    assert rank(mc.Manifolds(torch.tensor(points).bfloat16(), LABELS)) == 119


@pytest.mark.parametrize(
    ("mean", "seconds"), [(0.5, 1), (5, 1), (180, 1), (1500, 1), (5, 0.1), (40, 0.25), (40, 0.3), (40, 4)]
)
def test_counts_and_rates_are_not_rounded_values(mean, seconds):
    rates = RNG.poisson(mean, 4000) / seconds
    assert relative_step(rates[rates > 0]) == 0
