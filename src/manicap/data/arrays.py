"""Whatever users pass as points or `rng`, in the one form that the rest of manicap reads."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import is_torch_array

from manicap.errors import InputError
from manicap.tensors import Array, on_host, to_host

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence
CARDS = ("cuda",)  # the kinds of torch device on which points are left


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


def is_card(device: Any) -> bool:
    return device.type in CARDS


def as_numbers_in_place(values: Any) -> Array:
    """`as_numbers`, except that a tensor of real numbers stays on its card."""
    if is_torch_array(values) and is_card(values.device) and not values.is_complex():
        return values.detach().to_dense()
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
