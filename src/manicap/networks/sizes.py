"""The sizes that users choose for a network."""

from numbers import Real

from manicap.errors import InputError


def check_width(width: float) -> float:
    if not isinstance(width, Real) or not 0 < width <= 4:
        raise InputError(
            f"width is {width!r}. It is a multiple of the network's usual size, above 0 and at most 4. "
            "At 0.125, the paper's networks train in minutes on a laptop."
        )
    return float(width)


def check_clip_seconds(seconds: float) -> float:
    if not isinstance(seconds, Real) or not 0.1 <= seconds <= 10:
        raise InputError(f"clip_seconds is {seconds!r}. It must be from 0.1 to 10; the paper uses 2.")
    return float(seconds)


def scaled(size: int, width: float) -> int:
    """A layer of `size` units in a network `width` times as wide as usual."""
    return max(1, round(size * width))
