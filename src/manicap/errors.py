"""The errors that manicap raises on purpose."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral

_BRINGS = {"speech": ("torch",), "models": ("torch",), "demo": ("torch", "speech")}


class ManicapError(Exception):
    """A failure whose message is written for the user; commands print it without a traceback.

    Examples
    --------
    >>> issubclass(mc.InputError, mc.ManicapError)
    True
    """


class InputError(ManicapError, ValueError):
    """The input cannot be used. The message says what arrived, what is needed and what to do.

    Examples
    --------
    >>> mc.Manifolds(np.eye(3), ["cat", "dog"])
    Traceback (most recent call last):
    manicap.errors.InputError: There are 2 labels for 3 points. Give one label per row.
    """


class ConvergenceError(ManicapError, RuntimeError):
    """A solver could not prove its answer, so it gives none.

    Examples
    --------
    >>> try:
    ...     result = mc.capacity(mc.synthetic.gaussian(4, 3, 20))
    ... except mc.ConvergenceError as error:
    ...     print(error)
    """


class MissingExtraError(ManicapError, ImportError):
    """An optional dependency is not installed."""

    extra = ""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in this block into the command that installs `extra`.

    Where blocks nest, the extra that brings the other is named, so that one install is enough.
    """
    try:
        yield
    except (ModuleNotFoundError, MissingExtraError) as error:
        if isinstance(error, MissingExtraError) and error.extra not in _BRINGS.get(extra, ()):
            raise
        missing = MissingExtraError(
            f"This needs {error.name}, which is not installed. "
            f'In your clone of manicap, run: pip install ".[{extra}]"',
            name=error.name,
        )
        missing.extra = extra
        raise missing from error


def check_count(name: str, value: object, *, least: int = 1) -> int:
    """Return an option that must be a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, but it is {value!r}.")
    return int(value)


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    """Return an option that must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        *others, last = choices
        raise InputError(
            f"The {name} is {value!r}. It must be {', '.join(others)}{' or ' * bool(others)}{last}."
        )
    return value
