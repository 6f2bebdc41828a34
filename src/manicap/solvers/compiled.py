"""How kernels are compiled: on first use, once per install, and not in silence."""

import logging
from typing import Any

import numba
from numba.core import event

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
