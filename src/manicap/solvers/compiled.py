"""Kernels: compiled on first use, once per install and not in silence, or swapped for their GPU forms."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from importlib import import_module
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from manicap.tensors import on_host

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which is what lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


class _Cache(FunctionCache):
    """numba's own cache fails the call if the disk is full or one of its files is cut short."""

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, UnpicklingError):
            with suppress(OSError):
                self.flush()  # the index may point to older code that could not be replaced


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is anywhere to keep it."""
    compiled = numba.njit(function, no_cfunc_wrapper=True, **_OPTIONS)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder can be written
        compiled._cache = _Cache(function)
    return compiled


# A part of a kernel. Python cannot call it, which shortens compilation. Each kernel inlines its own copy:
# a shared one would round differently depending on which kernel was compiled or loaded first.
part: Any = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, compilation: Any) -> None:
        compiled = compilation.data["dispatcher"]
        if not self.announced and compiled.py_func.__module__.startswith("manicap."):
            self.announced = True
            unkept = "in every run. To keep them, set NUMBA_CACHE_DIR to a folder that you can write in"
            when = "once per install" if compiled.stats.cache_path else unkept
            logging.getLogger("manicap").warning("Compiling manicap's solvers: a few seconds, %s.", when)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def has_gpu_form(function: Function) -> Function:
    """Given tensors, run the function of the same name in the file of the same name under `solvers.gpu`."""
    twin = function.__module__.replace("solvers.", "solvers.gpu.")

    @wraps(function)
    def either(first: Any, *rest: Any) -> Any:
        return (function if on_host(first) else getattr(import_module(twin), function.__name__))(first, *rest)

    return cast(Function, either)
