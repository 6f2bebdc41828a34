"""The capacity of balls (equation 2 of the supplement)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from manicap.errors import InputError


def ball_capacity(radius: ArrayLike, dimension: ArrayLike) -> Any:
    """The capacity of balls, by the paper's formula, which is meant for a large dimension.

    Parameters
    ----------
    radius, dimension : float or array
        They broadcast against each other.

    Returns
    -------
    float or ndarray

    References
    ----------
    Stephenson et al. (2019). Untangling in invariant speech recognition, equation 2 of the supplement.

    Examples
    --------
    >>> mc.ball_capacity(0, 10)  # a point
    2.0
    """
    radius, dimension = np.asarray(radius, dtype=float), np.asarray(dimension, dtype=float)
    if any((np.isinf(size) | (size < 0)).any() for size in (radius, dimension)):
        raise InputError(
            f"A radius and a dimension cannot be negative or infinite, but they are {radius} and {dimension}."
        )
    width = radius * np.sqrt(dimension)
    density = np.exp(-(width**2) / 2) / np.sqrt(2 * np.pi)
    capacity = (1 + radius**2) / ((1 + width**2) * ndtr(width) + width * density)
    return capacity if capacity.ndim else float(capacity)
