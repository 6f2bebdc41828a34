"""Safetensors. The library checks the file; the values are mapped here, so that bfloat16 needs no torch."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from manicap.files.guards import mapped
from manicap.files.request import Request, natural_order
from manicap.files.variable import Variable

_TYPES = {"BOOL": "?", "BF16": "<u2", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)
}


def scan(path: Path, request: Request) -> Iterator[Variable]:
    with safe_open(path, "numpy") as checked, path.open("rb") as file:
        names = sorted(checked.keys(), key=natural_order)
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    for name in names:
        kind, shape = header[name]["dtype"], tuple(header[name]["shape"])
        if kind in _TYPES:
            load = partial(_load, path, start + header[name]["data_offsets"][0], shape, kind)
            yield Variable.of((name,), shape, np.dtype("f4" if kind == "BF16" else _TYPES[kind]), load)
        else:
            yield Variable((name,), shape, problem=f"is of type {kind}: save it as float32")


def _load(path: Path, offset: int, shape: tuple[int, ...], kind: str) -> np.ndarray:
    values = mapped(path, offset, shape, _TYPES[kind])
    # A bfloat16 is the upper half of a float32.
    return np.left_shift(values, 16, dtype=np.uint32).view(np.float32) if kind == "BF16" else values
