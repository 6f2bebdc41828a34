"""MATLAB files of version 7.3: HDF5, with each array's axes reversed and its class in an attribute."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from manicap.files.formats.hdf5 import attribute, members, opened, problem_with, values
from manicap.files.formats.matlab import OBJECT, dense, structs, walk
from manicap.files.variable import Variable


def scan(path: Path) -> Iterator[Variable]:
    with opened(path) as file:
        yield from walk(file, (), partial(_expand, path, file))


def _expand(path: Path, file: h5py.File, item: Any) -> Any:
    in_cell = isinstance(item, h5py.Reference)
    item = file[item] if in_cell else item
    if item is not None and "MATLAB_object_decode" in item.attrs:
        return Variable((), problem=OBJECT)
    if isinstance(item, h5py.Group) and "MATLAB_sparse" not in item.attrs:
        # #refs# and #subsystem# hold the insides of cells and objects.
        fields = {key: each for key, each in members(item, {file["/"].id}) if not key.startswith("#")}
        # The fields of a struct array are references with no class of their own.
        if fields and all(_refers(each) and "MATLAB_class" not in each.attrs for each in fields.values()):
            return structs({key: values(path, each).T for key, each in fields.items()})
        return fields
    if not isinstance(item, h5py.Group) and (problem := problem_with(item)):
        return Variable((), problem=problem)
    if _refers(item):
        return values(path, item).T
    reference = item.ref

    def load() -> np.ndarray:
        with opened(path) as file:
            # A mapped array keeps its file open, and there may be thousands of cells.
            return np.array(_values(path, file[reference]), copy=in_cell or None)

    if isinstance(item, h5py.Group):
        return Variable((), _sparse_shape(item), load)
    if item.attrs.get("MATLAB_empty"):  # the dataset then holds the shape
        return Variable((), (0,), lambda: np.empty(0))
    if attribute(item, "MATLAB_class") == "char":
        return Variable((), item.shape[-1:], load, is_text=True)
    return Variable.of((), item.shape[::-1], item.dtype, load)


def _refers(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and bool(h5py.check_ref_dtype(item.dtype))


def _values(path: Path, item: Any) -> np.ndarray:
    if isinstance(item, h5py.Group):
        from scipy.sparse import csc_array

        stored = {key: np.array(values(path, each)) for key, each in members(item, set())}
        parts: Any = stored.get("data", []), stored.get("ir", []), stored["jc"]
        return dense(path, csc_array(parts, _sparse_shape(item)))
    array = values(path, item).T
    if attribute(item, "MATLAB_class") == "char":
        codec = "utf-32-le" if array.itemsize == 4 else "utf-16-le"
        return np.array([row.tobytes().decode(codec) for row in array], object)
    return array


def _sparse_shape(group: h5py.Group) -> tuple[int, int]:
    return int(group.attrs["MATLAB_sparse"]), len(dict(members(group, set()))["jc"]) - 1
