"""`read`: whatever holds the recordings, as cells."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from manicap.data.cells import Cells
from manicap.disk import Stamp
from manicap.errors import InputError, check_choice
from manicap.files import sources
from manicap.files.formats import is_readable, labelled_arrays
from manicap.files.guards import reading
from manicap.files.pairing import pair
from manicap.files.request import MISSING, Request

Names: TypeAlias = str | Path | Iterable[str | Path] | None


def read(
    source: Any,
    *,
    labels: Names = None,
    groups: str | None = None,
    layers: Names = None,
    features: Names = None,
    ignore: Names = None,
    point_axis: int | None = None,
    missing: str = "error",
    decimal: str | None = None,
) -> Cells:
    """The layers in a file, a folder or an xarray object. Each is loaded when it is needed.

    Names match in any letter case. Give several as a list, or as text with commas.

    Args:
        source: a .npz, .npy, .mat, .h5, .pt, .safetensors, .parquet, .csv, .tsv, .txt or .xlsx file, a folder
            of them, or a DataArray or Dataset.
        labels: the columns, variables or coordinates that label the points, or a file that holds them, or
            both. By default "labels" or "label". With several, each layer is labelled in each way.
        groups: the column or variable that gives each point's run or block.
        layers: the variables, sheets or files to measure, with * and ? as wildcards. By default all.
        features: the columns of a table that are features, likewise.
        ignore: the columns, variables or files to leave out, likewise.
        point_axis: the axis that has a point for each label, where their number does not tell.
        missing: for missing values, "error", "drop-rows" or "drop-features".
        decimal: a table's decimal mark, "." or ",", where its numbers do not tell.
    """
    if isinstance(point_axis, bool) or not isinstance(point_axis, int | None):
        raise InputError(f"point_axis must be a whole number, but it is {point_axis!r}.")
    path = Path(source).expanduser().absolute() if isinstance(source, str | PathLike) else None
    labels = _names(labels)
    files = [_labels_file(name, path) for name in labels if is_readable(Path(name))]
    request = Request(
        labels=tuple(name for name in labels if not is_readable(Path(name))),
        groups=groups or "",
        layers=_names(layers),
        features=_names(features),
        ignore=_names(ignore),
        point_axis=point_axis,
        missing=check_choice("treatment of missing values", missing, MISSING),
        decimal=None if decimal is None else check_choice("decimal mark", decimal, (".", ",")),
    )
    with reading(path or Path()):
        inside = sorted(path.iterdir()) if path and path.is_dir() else [path] if path else []
        stamps = tuple(Stamp.of(file) for file in [*inside, *files] if file.is_file() and is_readable(file))
    if path:
        place, variables = path.name, sources.scan(path, request, skip=files)
    elif labelled_arrays.is_xarray(source):
        place, variables = f"The {type(source).__name__}", list(labelled_arrays.scan(source))
    else:
        raise InputError(
            f"read takes a path or an xarray object, not a {type(source).__name__}. For arrays, pass "
            "Manifolds(points, labels)."
        )
    # One file of labels needs no name in the results. Several are told apart by theirs.
    alias = "labels" if len(files) == 1 and not request.labels else ""
    apart = [each for file in files for each in sources.scan_labels(file, request, alias or file.stem)]
    if len(files) > 1 and not request.labels:
        request = replace(request, labels=tuple(file.stem for file in files))
    cells = pair(place, variables, request, ", ".join(file.name for file in files), apart)
    return Cells(replace(cell, stamps=stamps) for cell in cells.cells)


def _names(names: Names) -> tuple[str, ...]:
    """Text is split at commas. A list keeps them, for the names that have one."""
    if isinstance(names, str):
        names = [names] if is_readable(Path(names)) and Path(names).is_file() else names.split(",")
    items: list[Any] = list(names) if isinstance(names, Iterable) else [] if names is None else [names]
    if odd := [item for item in items if not isinstance(item, str | PathLike)]:
        raise InputError(f"Names of columns, variables or files are needed, not values such as {odd[0]!r}.")
    return tuple(dict.fromkeys(text for item in items if (text := str(item).strip())))


def _labels_file(name: str, source: Path | None) -> Path:
    """As typed, or else beside the data."""
    path = Path(name).expanduser()
    if (
        source
        and not path.exists()
        and (beside := (source if source.is_dir() else source.parent) / path).exists()
    ):
        return beside
    return path.absolute()
