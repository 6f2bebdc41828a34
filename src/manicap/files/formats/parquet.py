"""Parquet: a column for each feature, or a column of lists for each layer."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from manicap.errors import InputError, needs_extra
from manicap.files.guards import check_size
from manicap.files.request import Request
from manicap.files.tables.roles import numbered_columns
from manicap.files.tables.table import ROWS, table_variables
from manicap.files.variable import Variable

with needs_extra("parquet"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq


def scan(path: Path, request: Request) -> list[Variable]:
    with _opened(path) as file:
        types = dict(zip(file.schema_arrow.names, file.schema_arrow.types, strict=True))
        layers = [_layer(path, file, name) for name, kind in types.items() if _is_layer(kind)]
        columns = [name for name, kind in types.items() if not pa.types.is_nested(kind)]
        check_size(path, 8 * file.metadata.num_rows * len(columns))
        data = file.read(columns)
    # Without pandas' metadata an index is a column like any other, and may hold the labels.
    frame = data.to_pandas(ignore_metadata=True)
    frame.index = pd.RangeIndex(len(frame), name="row")
    if layers and not request.features and not numbered_columns(columns):
        request = request._replace(only_labels=True)  # beside whole layers, columns describe the points
    return layers + table_variables(path.name, data.column_names, frame, request)


def _layer(path: Path, file: Any, name: str) -> Variable:
    metadata, index = file.metadata, [each.path.startswith(f"{name}.") for each in file.schema].index(True)
    n_values = sum(metadata.row_group(at).column(index).num_values for at in range(metadata.num_row_groups))
    check_size(path, 8 * n_values)
    shape = (metadata.num_rows, n_values // max(metadata.num_rows, 1))
    return Variable((name,), shape, partial(_load_lists, path, name), axes=(ROWS, "features"))


def _opened(path: Path) -> Any:
    return pq.ParquetFile(path, memory_map=True, page_checksum_verification=True)


def _is_layer(kind: Any) -> bool:
    while pa.types.is_nested(kind) and not pa.types.is_map(kind) and hasattr(kind, "value_type"):
        kind = kind.value_type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            return True
    return False


def _load_lists(path: Path, name: str) -> np.ndarray:
    with _opened(path) as file:
        values = file.read([name]).column(0).combine_chunks()
    n_rows = len(values)
    while pa.types.is_nested(values.type):
        if values.null_count or len(pc.list_value_length(values).unique()) > 1:
            raise InputError(f"The lists of {name!r} in {path.name} differ in length. Pool or crop them.")
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(n_rows, -1)
