"""Whatever users pass as points or `rng`, in the one form that the rest of manicap reads."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import is_torch_array

from manicap.errors import InputError
from manicap.tensors import Array, indexable, on_host, to_host

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence
CARDS = ("cuda",)  # the kinds of torch device on which points are left
_HALF_PRECISION_BITS = (8, 11)  # the significant bits of bfloat16 and of float16


def as_generator(rng: Seed) -> np.random.Generator:
    """The generator for an `rng` option."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed of 0 or more or a Generator, but it is {rng!r}.") from error


def as_numbers(values: Any) -> np.ndarray:
    """A NumPy array of real numbers, sharing memory with `values` where it can."""
    if is_torch_array(values):
        values = to_host(values.detach().to_dense())
    elif hasattr(values, "toarray"):
        values = values.toarray()
    elif hasattr(values, "select_dtypes"):
        values = _from_frame(values)
    elif np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    elif isinstance(values, list | tuple) and values and is_torch_array(values[0]):
        values = [as_numbers(row) for row in values]
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(
            "The points differ in shape. Give every point the same features, "
            "or use Manifolds.from_arrays for one array per manifold."
        ) from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"Points must be real numbers, but these are of type {array.dtype}.")
    return array


def _from_frame(frame: Any) -> np.ndarray:
    text = list(frame.select_dtypes(exclude=["number", "bool"]).columns)
    if text:
        raise InputError(f"Points must be numbers, but these columns are not: {text}. Drop them first.")
    array = frame.to_numpy()
    return frame.to_numpy(float, na_value=np.nan) if array.dtype == object else array


def relative_step(values: np.ndarray) -> float:
    """The `eps` of bfloat16 or float16, if these nonzero values were rounded to one of them; or else 0.

    Such values are often held in a wider type, as NumPy has no bfloat16, so the values themselves must
    tell. They fit the narrow type's digits, and about half of them need its last one. Counts, and counts
    over a time, need fewer digits, and whole numbers that the type holds exactly were never rounded.
    """
    fractions = np.frexp(values)[0]
    for n_bits in _HALF_PRECISION_BITS:
        digits = np.ldexp(fractions, n_bits)
        counts = (values % 1 == 0).all() and np.abs(values).max() <= 2**n_bits
        if (digits % 1 == 0).all() and (digits % 2).mean() > 1 / 3 and not counts:
            return 2.0 ** (1 - n_bits)
    return 0.0


def is_card(device: Any) -> bool:
    return device.type in CARDS


def as_numbers_in_place(values: Any) -> Array:
    """`as_numbers`, except that a tensor of real numbers stays on its card."""
    if is_torch_array(values) and is_card(values.device) and not values.is_complex():
        return indexable(values.detach().to_dense())
    return as_numbers(values)


def as_points(values: Any) -> Array:
    """An (n_points, n_features) view of `values`, with further axes flattened; on the host, read-only."""
    array = as_numbers_in_place(values)
    if array.ndim == 0 or 0 in array.shape:
        raise InputError(
            f"Points need a row each and at least one feature, but the shape is {tuple(array.shape)}."
        )
    points = array.reshape(len(array), -1)
    if on_host(points):
        points.flags.writeable = False
    return points
