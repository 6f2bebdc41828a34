"""xarray's DataArray and Dataset, whose coordinates are labels along a named axis."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from manicap.files.variable import Variable


def is_xarray(data: Any) -> bool:
    return hasattr(data, "coords") and hasattr(data, "dims")


def scan(data: Any) -> Iterator[Variable]:
    arrays = data.data_vars if hasattr(data, "data_vars") else {data.name or "data": data}
    for name, array in [*arrays.items(), *data.coords.items()]:
        values, unit = array.variable, str(array.attrs.get("units", ""))
        if values.dtype.kind == "m":
            values, unit = values / np.timedelta64(1, "ms"), "ms"
        # Dates and pandas' text, which is of type object, make good labels.
        dtype = values.dtype if values.dtype.kind in "biufc" else np.dtype("U1")
        variable = Variable.of((str(name),), array.shape, dtype, partial(np.asarray, values))
        problem = "is a coordinate" if name in data.coords and not variable.is_vector else variable.problem
        yield replace(variable, axes=tuple(map(str, array.dims)), problem=problem, unit=unit)
