"""MATLAB files of version 7.3: HDF5, with each array's axes reversed and its class in an attribute."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from manicap.files.formats.hdf5 import attribute, members, opened, problem_with, values
from manicap.files.formats.matlab import OBJECT, Keys, dense, fetch, structs, walk
from manicap.files.variable import Variable


def scan(path: Path) -> Iterator[Variable]:
    with opened(path) as file:
        yield from walk(file, (), partial(_expand, path, file), _describe, partial(_load, path))


def _load(path: Path, keys: Keys) -> Any:
    with opened(path) as file:
        return fetch(file, keys, partial(_expand, path, file), partial(_values, path))


def _expand(path: Path, file: h5py.File, item: Any) -> Any:
    item = file[item] if isinstance(item, h5py.Reference) else item
    if _holds_references(item):
        return values(path, item).T
    if not isinstance(item, h5py.Group) or {"MATLAB_sparse", "MATLAB_object_decode"} & set(item.attrs):
        return item
    # #refs# and #subsystem# hold the insides of cells and objects.
    fields = {key: value for key, value in members(item, {file["/"].id}) if not key.startswith("#")}
    # The fields of a struct array are references with no class of their own.
    if fields and all(
        _holds_references(each) and "MATLAB_class" not in each.attrs for each in fields.values()
    ):
        return structs({key: values(path, value).T for key, value in fields.items()})
    return fields


def _holds_references(item: Any) -> bool:
    return (
        isinstance(item, h5py.Dataset) and bool(h5py.check_ref_dtype(item.dtype)) and not problem_with(item)
    )


def _describe(item: Any) -> Variable:
    if item is not None and "MATLAB_object_decode" in item.attrs:
        return Variable((), problem=OBJECT)
    if isinstance(item, h5py.Group):
        return Variable((), _sparse_shape(item))
    if problem := problem_with(item):
        return Variable((), problem=problem)
    if item.attrs.get("MATLAB_empty"):
        return Variable((), (0,))
    if attribute(item, "MATLAB_class") == "char":
        return Variable((), item.shape[-1:], is_text=True)
    return Variable.of((), item.shape[::-1], item.dtype, tuple)


def _values(path: Path, item: Any) -> Any:
    if isinstance(item, h5py.Group):
        from scipy.sparse import csc_array

        stored = {key: np.array(values(path, each)) for key, each in members(item, set())}
        parts = stored.get("data", []), stored.get("ir", []), stored["jc"]
        return dense(path, csc_array(parts, _sparse_shape(item)))
    if item.attrs.get("MATLAB_empty"):  # the dataset then holds the shape
        return np.empty(0)
    array = values(path, item).T
    if attribute(item, "MATLAB_class") == "char":
        codec = "utf-32-le" if array.itemsize == 4 else "utf-16-le"
        return np.array([row.tobytes().decode(codec) for row in array], object)
    return array


def _sparse_shape(group: h5py.Group) -> tuple[int, int]:
    return int(group.attrs["MATLAB_sparse"]), len(dict(members(group, set()))["jc"]) - 1
