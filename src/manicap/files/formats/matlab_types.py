"""What MATLAB's cell arrays, sparse matrices and objects become, in either version of the format."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from manicap.files.guards import check_size
from manicap.files.variable import Name, Variable

OBJECT = (
    "is a MATLAB object, such as a string, categorical or table, which only MATLAB can read: "
    "convert it with cellstr or table2array"
)
STRUCT_ARRAY = "is an array of structs: join each field with vertcat"


def dense(path: Path, matrix: Any) -> np.ndarray:
    check_size(path, matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize)
    # toarray trusts the indices, and check_format skips them if the last column pointer is not positive.
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise ValueError("the columns of a sparse matrix are out of order")
    matrix.check_format()
    return matrix.toarray()


def cell_array(
    name: Name, shape: tuple[int, ...], contents: list[list[Variable]], load: Callable[[], Any]
) -> Iterator[Variable]:
    """Labels if each cell holds one value, and a variable with parts if each holds a matrix."""
    whole = Variable(name, shape, load)
    parts = [content[0] for content in contents if len(content) == 1 and not content[0].parts]
    if not whole.is_vector or len(parts) < len(contents) or any(part.problem for part in parts):
        yield replace(whole, problem="is a cell array, but no single row or column of labels or matrices")
    elif all(part.size <= 1 for part in parts):
        yield replace(whole, is_text=True)
    elif any(part.is_text or not part.size for part in parts):
        yield replace(whole, problem="is a cell array with empty cells or text among its matrices")
    else:
        named = (replace(part, name=(*name, str(number))) for number, part in enumerate(parts, 1))
        yield replace(whole, parts=tuple(named))
