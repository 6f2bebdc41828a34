"""A module a format. Each has `scan(path, request)`, which lists a file's variables.

A variable's `load` is either a `partial` that reads the file, or any other function, which may hold values.
"""

import importlib
from dataclasses import replace
from functools import lru_cache, partial, reduce
from pathlib import Path
from typing import Any

from manicap.disk import Stamp
from manicap.errors import InputError
from manicap.files.guards import reading
from manicap.files.request import Request
from manicap.files.variable import Variable

# By name, so that a format's library is imported only when such a file is read.
_MODULES = {
    "npy": ".npz .npy",
    "matlab": ".mat",
    "hdf5": ".h5 .hdf5 .hdf",
    "nwb": ".nwb",
    "pytorch": ".pt .pth",
    "safetensors": ".safetensors",
    "parquet": ".parquet .pq",
    "delimited": ".csv .tsv .txt",
    "excel": ".xlsx .xlsm",
}
FORMATS = {suffix: module for module, suffixes in _MODULES.items() for suffix in suffixes.split()}


def is_readable(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def scan_file(path: Path, request: Request) -> list[Variable]:
    """The variables of a file. They hold none of its values, and can be sent to another process."""
    with reading(path):
        if not (stamp := Stamp.of(path)).size:
            raise InputError(f"{path.name} is empty. Copy or save it again.")
        if not is_readable(path):
            raise InputError(
                f"{path.name} is in no format that manicap reads. Save it as {', '.join(FORMATS)}."
            )
        variables = _scan(stamp, path.stat().st_ctime_ns, request)

    def detached(variable: Variable, *place: int) -> Variable:
        load = (
            variable.load
            if isinstance(variable.load, partial)
            else partial(_scan_again, stamp, request, place)
        )
        parts = tuple(detached(part, *place, at) for at, part in enumerate(variable.parts))
        return replace(variable, load=partial(_load, stamp, load), parts=parts, stamps=(stamp,))

    return [detached(variable, at) for at, variable in enumerate(variables)]


@lru_cache(maxsize=1)
def _scan(stamp: Stamp, changed: int, request: Request) -> list[Variable]:
    """The last file is kept, since some formats must be parsed whole just to be listed."""
    module = importlib.import_module(f"{__name__}.{FORMATS[stamp.path.suffix.lower()]}")
    return list(module.scan(stamp.path, request))


def _scan_again(stamp: Stamp, request: Request, place: tuple[int, ...]) -> Any:
    variable = _scan(stamp, stamp.path.stat().st_ctime_ns, request)[place[0]]
    return reduce(lambda whole, at: whole.parts[at], place[1:], variable).load()


def _load(stamp: Stamp, load: Any) -> Any:
    with reading(stamp.path):
        stamp.check()
        return load()
