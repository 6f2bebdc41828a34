"""Parquet: a column for each feature, or a column of lists for each layer."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from manicap.data.files.guards import check_size, keep_last
from manicap.data.files.request import Request
from manicap.data.files.tables.table import ROWS, Table, make_table, variables
from manicap.data.files.variable import Variable
from manicap.errors import InputError, needs_extra

with needs_extra("parquet"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq


def scan(path: Path, request: Request) -> Iterator[Variable]:
    with _opened(path) as file:
        metadata, layers = file.metadata, [field.name for field in file.schema_arrow if _is_layer(field.type)]
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        check_size(path, 8 * metadata.num_rows * (metadata.num_columns - len(layers)))
        for name in layers:
            index = [each.path.startswith(f"{name}.") for each in file.schema].index(True)
            n_values = sum(group.column(index).num_values for group in groups)
            check_size(path, 8 * n_values)
            shape = (metadata.num_rows, n_values // max(metadata.num_rows, 1))
            yield Variable((name,), shape, partial(_load_lists, path, name), axes=(ROWS, "features"))
    # Beside whole layers, single columns describe the points.
    yield from variables((), partial(_table, path, replace(request, only_labels=True) if layers else request))


def _opened(path: Path) -> Any:
    return pq.ParquetFile(path, page_checksum_verification=True)


def _is_layer(kind: Any) -> bool:
    while pa.types.is_nested(kind) and not pa.types.is_map(kind) and hasattr(kind, "value_type"):
        kind = kind.value_type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            return True
    return False


@keep_last
def _table(path: Path, request: Request) -> Table:
    with _opened(path) as file:
        data = file.read([field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)])
    # Without pandas' metadata an index is a column like any other, and may hold the labels.
    frame = data.to_pandas(ignore_metadata=True)
    frame.index = pd.RangeIndex(len(frame), name="row")
    return make_table(path.name, data.column_names, frame, request)


def _load_lists(path: Path, name: str) -> np.ndarray:
    with _opened(path) as file:
        values = file.read([name]).column(0).combine_chunks()
    n_rows = len(values)
    while pa.types.is_nested(values.type):
        if values.null_count or len(pc.list_value_length(values).unique()) > 1:
            raise InputError(f"The lists of {name!r} in {path.name} differ in length. Pool or crop them.")
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(n_rows, -1)
