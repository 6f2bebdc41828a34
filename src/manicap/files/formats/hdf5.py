"""HDF5: every dataset, in whatever group. Nothing outside the file is opened."""

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from manicap.files.guards import check_claim, check_size, mapped
from manicap.files.request import Request, natural_order
from manicap.files.variable import Name, Variable


def scan(path: Path, request: Request) -> Iterator[Variable]:
    with opened(path) as file:
        yield from _walk(path, (), file, set())


def opened(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking="best-effort")


def members(group: h5py.Group, seen: set[Any]) -> Iterator[tuple[str, Any]]:
    """A group's contents, each group once. Links give None: even a soft one can lead to another file."""
    seen.add(group.id)
    in_order = group["."].id.get_create_plist().get_link_creation_order()
    for key in group if in_order else sorted(group, key=natural_order):
        item = group[key] if group.get(key, getclass=True, getlink=True) is h5py.HardLink else None
        if item is None or item.id not in seen:
            yield key, item


def problem_with(item: Any) -> str:
    """Why a member that is no group must not be read, if anything."""
    if not isinstance(item, h5py.Dataset):
        return "is a link or a type, not a dataset"
    if item.is_virtual or item.external:
        return "is stored in other files, which are not opened"
    if not item.size:
        return "is empty"
    if item.chunks:
        needed = math.prod(-(-length // chunk) for length, chunk in zip(item.shape, item.chunks, strict=True))
        complete = item.id.get_num_chunks() >= needed
    else:
        complete = item.id.get_storage_size() >= item.size * item.id.get_type().get_size()
    # HDF5 would fill the gaps with zeros.
    return "" if complete else "claims more values than were ever written"


def values(path: Path, dataset: h5py.Dataset) -> np.ndarray:
    if problem := problem_with(dataset):
        raise ValueError(f"a dataset {problem}")
    dtype, offset = dataset.dtype, dataset.id.get_offset()
    if offset is not None and dtype.kind in "iuf" and dataset.id.get_type() == h5py.h5t.py_create(dtype):
        return mapped(path, offset, dataset.shape, dtype)
    check_size(path, max(dataset.size, math.prod(dataset.chunks or ())) * dtype.itemsize)
    if offset is not None and dtype.hasobject:
        _check_heaps(path, dataset, offset)
    return np.asarray(dataset[()])


def _check_heaps(path: Path, dataset: h5py.Dataset, offset: int) -> None:
    """Text of varying length lies in "global heaps". On a damaged one, HDF5 loops for ever."""
    if not h5py.check_string_dtype(dataset.dtype) or dataset.file.id.get_create_plist().get_sizes() != (8, 8):
        return
    texts = mapped(path, offset, (dataset.size,), [("length", "<u4"), ("heap", "<u8"), ("index", "<u4")])
    content = mapped(path, 0, (path.stat().st_size,), np.uint8).data[dataset.file.userblock_size :]
    check_claim(int(texts["length"].max()), len(content))
    for heap in set(texts["heap"].tolist()) - {0}:
        at, end = heap + 16, heap + struct.unpack_from("<8xQ", content, heap)[0]
        while at + 16 <= end:
            index, size = struct.unpack_from("<H6xQ", content, at)
            step = 16 + size + -size % 8 if index else size  # object 0 is the free space, header included
            if not 0 < step <= end - at:
                raise ValueError("a heap of text is broken")
            at += step


def _walk(path: Path, name: Name, group: h5py.Group, seen: set[Any]) -> Iterator[Variable]:
    for key, item in members(group, seen):
        here = (*name, key)
        if isinstance(item, h5py.Group) and "pandas_type" in item.attrs:
            yield Variable(here, problem="is a pandas table, which is partly pickled: use to_parquet")
        elif isinstance(item, h5py.Group):
            yield from _walk(path, here, item, seen)
        else:
            yield described(path, here, item)


def described(path: Path, name: Name, item: Any) -> Variable:
    if problem := problem_with(item):
        return Variable(name, problem=problem)
    dtype = np.dtype("S8") if h5py.check_string_dtype(item.dtype) else item.dtype
    variable = Variable.of(name, item.shape, dtype, partial(_load, path, item.name))
    unit = attribute(item, "units") or attribute(item, "unit")
    return replace(variable, unit=unit, fill=item.fillvalue if dtype.kind in "iuf" else None)


def attribute(item: Any, name: str) -> str:
    text = item.attrs.get(name, "")
    return text.decode() if isinstance(text, bytes) else str(text)


def _load(path: Path, name: str) -> np.ndarray:
    with opened(path) as file:
        return values(path, file[name])
