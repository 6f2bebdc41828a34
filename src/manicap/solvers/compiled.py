"""Kernels: compiled on first use, once per install and not in silence, or swapped for their GPU forms."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial, update_wrapper, wraps
from importlib import import_module
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from manicap.parallel import check_stopping
from manicap.tensors import on_host

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which is what lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


_compile = partial(numba.njit, no_cfunc_wrapper=True, **_OPTIONS)


class _Kernel:
    """A function that is compiled on first use, and kept on disk if there is anywhere to keep it.

    Only Python can call it. It cannot be interrupted, so a long job must call it many times.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        try:
            self.compiled = _compile(function, cache=True)
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            self.compiled = _compile(function)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        check_stopping()
        try:
            return self.compiled(*arguments, **options)
        except (OSError, EOFError, UnpicklingError):  # the disk is full, or a cached file is cut short
            # The cache's index may now point to damaged or older code. `recompile` empties it.
            with suppress(OSError, RuntimeError):
                _compile(self._function, cache=True).recompile()
            self.compiled = _compile(self._function)
        return self.compiled(*arguments, **options)


kernel: Any = _Kernel

# A part of a kernel. Python cannot call it, which shortens compilation. Each kernel inlines its own copy:
# a shared one would round differently depending on which kernel was compiled or loaded first.
part: Any = _compile(forceinline=True, no_cpython_wrapper=True)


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
        check_stopping()
        return (function if on_host(first) else getattr(import_module(twin), function.__name__))(first, *rest)

    return cast(Function, either)
