"""What torch.save wrote: a tensor, or dicts and lists of tensors and labels."""

import pickle
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from manicap.data.arrays import as_numbers
from manicap.errors import InputError, needs_extra
from manicap.files.guards import check_archive, check_size
from manicap.files.request import Request
from manicap.files.variable import Name, Variable

with needs_extra("torch"):
    import torch

_MOST_ENTRIES = 100_000  # a few bytes of pickle can hold the same list in endless places


def scan(path: Path, request: Request) -> list[Variable]:
    variables = list(islice(_walk(path, (), _open(path)), _MOST_ENTRIES + 1))
    if len(variables) > _MOST_ENTRIES:
        raise InputError(f"{path.name} has over {_MOST_ENTRIES:,} entries. Join them with torch.stack.")
    return variables


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(1) == pickle.PROTO:
            raise InputError(
                f"{path.name} is a plain pickle, as torch wrote before 1.6, whose sizes cannot be checked. "
                "If you trust it, load it and save it again with torch.save."
            )
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        # Mapping takes the bytes as they lie, and something may have zipped the file again.
        stored = all(member.compress_type == zipfile.ZIP_STORED for member in archive.infolist())
    try:
        with torch.sparse.check_sparse_tensor_invariants():
            return torch.load(path, map_location="cpu", weights_only=True, mmap=stored)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path.name} is damaged or holds Python objects, such as a model or NumPy arrays, and loading "
            "those could run code. Save a dict of tensors, with the labels as a tensor or a list."
        ) from None


def _walk(path: Path, name: Name, value: Any) -> Iterator[Variable]:
    if isinstance(value, torch.Tensor):
        n_bytes = value.numel() * value.element_size()
        # Sparse and expanded tensors are larger than the file.
        check_size(path, n_bytes if n_bytes > path.stat().st_size else 0)
        problem = "holds complex or quantized numbers" if value.is_complex() or value.is_quantized else ""
        yield Variable(
            name, tuple(value.shape), lambda: as_numbers(value), value.element_size(), problem=problem
        )
    elif isinstance(value, list | tuple) and all(map(_is_label, value)):
        labels = [each.item() if isinstance(each, torch.Tensor) else each for each in value]
        yield Variable(name, (len(value),), labels.copy, is_text=True)
    elif isinstance(value, dict | list | tuple) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(path, (*name, str(key)), item)
    else:
        yield Variable(name, problem="is no tensor or list of labels")


def _is_label(value: Any) -> bool:
    return value.ndim == 0 if isinstance(value, torch.Tensor) else isinstance(value, str | int | float | None)
