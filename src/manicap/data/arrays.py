"""Whatever users pass as points, labels or `rng`, in the one form that the rest of manicap reads."""

import math
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import is_torch_array

from manicap.errors import InputError

Array: TypeAlias = Any  # of any library that follows the array API
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence


def as_generator(rng: Seed) -> np.random.Generator:
    """The generator for an `rng` option."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed of 0 or more or a Generator, but it is {rng!r}.") from error


def as_numbers(values: Any) -> np.ndarray:
    """A NumPy array of real numbers, sharing memory with `values` where it can."""
    if is_torch_array(values):
        values = values.detach().cpu().to_dense()
        # NumPy has no bfloat16 or float8.
        exotic = values.is_floating_point() and not str(values.dtype).endswith((".float16", "32", "64"))
        values = (values.float() if exotic else values).numpy()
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


def as_points(values: Any) -> np.ndarray:
    """A read-only (n_points, n_features) view of `values`, with further axes flattened."""
    array = as_numbers(values)
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"Points need a row each and at least one feature, but the shape is {array.shape}.")
    points = array.reshape(len(array), -1)
    points.flags.writeable = False
    return points


def encode_labels(labels: Any) -> tuple[tuple[Hashable, ...], np.ndarray]:
    """The distinct labels, and each point's index among them.

    They are kept in order of first appearance, so that renaming labels changes no result.
    """
    if isinstance(labels, str | bytes) or not np.iterable(labels):
        raise InputError(f"labels must be a sequence with one label per point, but it is {labels!r}.")
    shape = tuple(getattr(labels, "shape", ()))
    if len(shape) > 1:
        if math.prod(shape) != max(shape):
            raise InputError(
                f"labels must hold one label per point, but its shape is {shape}. "
                "For one-hot labels, pass labels.argmax(1)."
            )
        labels = (as_numbers(labels) if is_torch_array(labels) else np.asarray(labels)).ravel()
    values = labels.tolist() if hasattr(labels, "tolist") else [_plain(label) for label in labels]
    index: dict[Hashable, int] = {}
    try:
        codes = np.array([index.setdefault(value, len(index)) for value in values], dtype=np.intp)
    except TypeError as error:
        raise InputError(f"Each label must be a single number or text ({error}).") from error
    for name, code in index.items():
        if _is_missing(name):
            row = int(np.argmax(codes == code))
            raise InputError(f"The label of row {row} is missing ({name}). Label that point or drop it.")
    return tuple(index), codes


def _plain(label: Any) -> Any:
    """NumPy and torch scalars as Python values. Tensors would otherwise be told apart by identity."""
    return label.tolist() if hasattr(label, "tolist") else label


def _is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA compares as NA.
    return label is None or (label == label) is not True
