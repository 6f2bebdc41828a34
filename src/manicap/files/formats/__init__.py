"""A module a format. Each has `scan(path, request)`, which lists a file's variables."""

import importlib
from dataclasses import replace
from functools import partial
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
    with reading(path):
        if not (stamp := Stamp.of(path)).size:
            raise InputError(f"{path.name} is empty. Copy or save it again.")
    if not is_readable(path):
        raise InputError(f"{path.name} is in no format that manicap reads. Save it as {', '.join(FORMATS)}.")
    module = importlib.import_module(f"{__name__}.{FORMATS[path.suffix.lower()]}")
    with reading(path):
        return [_guarded(stamp, variable) for variable in module.scan(path, request)]


def _guarded(stamp: Stamp, variable: Variable) -> Variable:
    parts = tuple(_guarded(stamp, part) for part in variable.parts)
    return replace(variable, load=partial(_load, stamp.path, variable.load), parts=parts, stamps=(stamp,))


def _load(path: Path, load: Any) -> Any:
    with reading(path):
        return load()
