"""Arrays wherever they are: NumPy's on the host, and torch's on a card.

Bulk data stays where it is. The few numbers that steer a loop come to the host.
"""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace

Array: TypeAlias = Any  # of NumPy or torch
Device: TypeAlias = Any  # "cpu" for NumPy, or a torch.device

LAUNCH = {"cuda": 2e7}  # operations that the host does while a step starts on this kind of device
_CARD_BLOCK = 2**26  # values: half a gigabyte of doubles


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray)


def to_host(array: Array) -> np.ndarray:
    if on_host(array):
        return array
    # NumPy has no bfloat16 or float8.
    exotic = array.is_floating_point() and not str(array.dtype).endswith((".float16", "32", "64"))
    return (array.float() if exotic else array).cpu().numpy()


def to_device(array: Array, device: Device) -> Array:
    if isinstance(device, str):
        return to_host(array)
    if not on_host(array):
        return indexable(array.to(device))
    import torch

    # torch takes neither negative strides nor the other byte order.
    dtype = float if array.dtype.itemsize > 8 else array.dtype.newbyteorder("=")
    return indexable(torch.tensor(np.ascontiguousarray(array, dtype), device=device))


def indexable(tensor: Array) -> Array:
    """The tensor in a type that CUDA can index and compare, which unsigned types past one byte are not."""
    if tensor.is_signed() or tensor.element_size() == 1:
        return tensor
    return tensor.int() if tensor.element_size() == 2 else tensor.double()


def beside(array: Array, other: Array) -> Array:
    """`array`, where `other` is."""
    return to_device(array, other.device)


def zeros(shape: tuple[int, ...], like: Array) -> Array:
    return array_namespace(like).zeros(shape, dtype=like.dtype, device=like.device)


def pick(array: Array, rows: np.ndarray) -> Array:
    """From each cell of `array` (cells, rows, ...), its own `rows` (cells, k)."""
    return array[np.arange(len(rows))[:, None], rows]


def block_values(device: Device, in_cache: int) -> int:
    """How many values to work on at once: few on the host, for its cache, and many on a card."""
    return in_cache if isinstance(device, str) else _CARD_BLOCK


def too_small_for_card(array: Array, n_operations: float) -> bool:
    """Whether a step of so many operations takes the host less time than launching it on the card."""
    return not on_host(array) and n_operations < LAUNCH.get(array.device.type, 0)
