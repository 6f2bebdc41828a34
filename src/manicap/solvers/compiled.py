"""Kernels: compiled on first use, once per install and not in silence, or swapped for their GPU forms."""

import logging
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from manicap.tensors import on_host

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which is what lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}

kernel: Any = numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)
# A part of a kernel. Python cannot call it, which shortens compilation. Each kernel inlines its own copy:
# a shared one would round differently depending on which kernel was compiled or loaded first.
part: Any = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("manicap."):
            self.announced = True
            logging.getLogger("manicap").warning(
                "Compiling manicap's solvers: a few seconds, once per install."
            )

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
