"""One small problem that a card must solve as the CPU does, before its results are used."""

import numpy as np

from manicap.solvers.anchors import solve_anchors
from manicap.solvers.spectrum import eigenvalues
from manicap.solvers.triangles import cholesky, invert_triangle
from manicap.tensors import Device, to_device, to_host

_TOLERANCE = 1e-6  # single precision in place of double would miss it


def compare_with_cpu(card: Device) -> None:
    """Raise ArithmeticError unless the card and the CPU agree."""
    expected, found = _solve("cpu"), _solve(card)
    for name, values in expected.items():
        difference = np.abs(found[name] - values).max() / np.abs(values).max()
        if not difference <= _TOLERANCE:
            raise ArithmeticError(f"its {name} differ from the CPU's by {difference:.2g} of their size")


def _solve(device: Device) -> dict[str, np.ndarray]:
    """The steps that the measures are made of, on 12 points and 8 draws."""
    generator = np.random.default_rng(0)
    points, draws = (to_device(generator.standard_normal((1, rows, 20)), device) for rows in (12, 8))
    gram = points @ points.mT
    return {
        "cone projections": to_host(solve_anchors(gram, draws @ points.mT)[1]),
        "factorisations": to_host(invert_triangle(cholesky(gram))),
        "eigenvalues": eigenvalues(gram, 1),
    }
