"""Small models and inputs for the tests of extraction."""

import numpy as np
import torch
from torch import nn

LABELS = list("abcabcab")
LENGTHS = [7, 4, 7, 9, 4, 5, 9, 6]


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def sequences(width=3):
    return [noise(length, width, seed=seed) for seed, length in enumerate(LENGTHS)]


class Net(nn.Module):
    """A model from a function of (itself, x) and its named modules."""

    def __init__(self, compute, **modules):
        super().__init__()
        self.compute = compute
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, x):
        return self.compute(self, x)


def mlp():
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True), nn.Linear(6, 3))


def assert_points(manifolds, expected):
    expected = torch.stack(expected) if isinstance(expected, list) else expected
    rows = expected.detach().reshape(len(expected), -1).double().numpy()
    np.testing.assert_allclose(manifolds.points, rows, rtol=1e-4, atol=1e-5)
