import numpy as np
import pytest
from support.problems import placed

from manicap.solvers import spectrum
from manicap.tensors import to_host


@pytest.mark.parametrize(("size", "rank"), [(50, 50), (97, 5), (98, 98), (144, 200), (700, 650)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_banded_route_gives_lapacks_eigenvalues_on_any_threads(monkeypatch, size, rank, dtype):
    monkeypatch.setattr(spectrum, "_LARGE", 0)
    points = np.random.default_rng(0).standard_normal((size, rank)) / np.arange(1, rank + 1) ** 0.5
    gram = points @ points.T
    one, two = (spectrum.eigenvalues(gram[None].astype(dtype), n_jobs)[0] for n_jobs in (1, 2))
    expected = np.linalg.eigvalsh(gram)
    np.testing.assert_allclose(one, expected, rtol=0, atol=100 * np.finfo(dtype).eps * expected[-1])
    assert (one == two).all()


@pytest.mark.parametrize(("size", "rank"), [(2, 1), (33, 50), (64, 5), (65, 65)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_stack_gives_lapacks_eigenvalues(device, size, rank, dtype):
    points = np.random.default_rng(0).standard_normal((1 if device == "cpu" else 50, size, rank))
    points[-1, : size // 2] = 0
    grams = points @ points.mT
    expected = np.linalg.eigvalsh(grams)
    found = spectrum.eigenvalues(placed(grams.astype(dtype), device), None)
    np.testing.assert_allclose(found, expected, rtol=0, atol=100 * np.finfo(dtype).eps * expected.max())
    axes = to_host(spectrum.leading_axes(placed(grams, device), 1))[:, 0]
    np.testing.assert_allclose((grams @ axes[..., None])[..., 0], expected[:, -1:] * axes, atol=1e-9)
