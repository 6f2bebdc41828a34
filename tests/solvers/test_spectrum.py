import numpy as np
import pytest

from manicap.solvers import spectrum


@pytest.mark.parametrize(("size", "rank"), [(50, 50), (97, 5), (98, 98), (144, 200), (700, 650)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_banded_route_gives_lapacks_eigenvalues_on_any_threads(monkeypatch, size, rank, dtype):
    monkeypatch.setattr(spectrum, "_LARGE", 0)
    points = np.random.default_rng(0).standard_normal((size, rank)) / np.arange(1, rank + 1) ** 0.5
    gram = points @ points.T
    one, two = (spectrum.eigenvalues(gram.astype(dtype), n_jobs) for n_jobs in (1, 2))
    expected = np.linalg.eigvalsh(gram)
    np.testing.assert_allclose(one, expected, rtol=0, atol=100 * np.finfo(dtype).eps * expected[-1])
    assert (one == two).all()
