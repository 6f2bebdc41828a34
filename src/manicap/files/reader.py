"""`read`: whatever holds the recordings, as cells."""

import logging
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from manicap.data.cells import Cells
from manicap.errors import InputError, check_choice
from manicap.files import sources
from manicap.files.account import tell_layers
from manicap.files.formats import is_readable, labelled_arrays
from manicap.files.pairing import pair
from manicap.files.recordings.account import settings, tell_windows_and_pools
from manicap.files.recordings.cells import as_cells, populations
from manicap.files.recordings.sessions import with_sessions
from manicap.files.recordings.time import time_options
from manicap.files.request import Request
from manicap.files.variable import listed

Names: TypeAlias = str | Path | Iterable[str | Path] | None

logger = logging.getLogger("manicap")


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
    lone_rows: str = "error",
    decimal: str | None = None,
    time: str | int | tuple[str, int] | None = None,
    time_unit: str | None = None,
    window: float | None = None,
    stride: float | None = None,
    span: tuple[float, float] | None = None,
    sessions: str | None = None,
    sessions_by: Names = None,
    trials: str | None = None,
    align: str | None = None,
    area: str | None = None,
) -> Cells:
    """Read the layers in a file, a folder or an xarray object. Each is loaded when it is needed.

    Names match in any letter case. Give several as a list, or as text with commas.

    Parameters
    ----------
    source : path, DataArray or Dataset
        A .npz, .npy, .mat, .nwb, .h5, .pt, .safetensors, .parquet, .csv, .tsv, .txt or .xlsx file, or a
        folder.
    labels : names, default "labels" or "label"
        The columns, variables or coordinates that label the points, or a file that holds them, or both. With
        several, each layer is labelled in each way.
    groups : str, optional
        The column or variable with each point's run or block. Points of one group are not independent.
    layers, features, ignore : names, optional
        The variables, sheets or files to measure; a table's features; what to leave out. * and ? are wild.
    point_axis : int, optional
        The axis that has a point for each label, where their number does not tell.
    missing : {"error", "drop-rows", "drop-features"}
    lone_rows : {"error", "drop", "keep"}
        For a table's rows that have a label of their own among larger categories, as summaries do.
    decimal : {".", ","}, optional
        A table's decimal mark, where its numbers do not tell.
    time : str, int, (str, int) or False, optional
        The name of the vector of bin times, the time axis, or both. A vector called "time" or "times" is
        taken without being named. False flattens the axis into features.
    time_unit : str, optional
        The unit of that vector, where the file does not state it.
    window, stride : float, optional
        Each window is a cell, summed over its bins, with its center as `step`. By default a window is one
        bin, and the stride is one window.
    span : (float, float), optional
        The times to use. For NWB, the milliseconds around `align`; by default from there to the earliest end.
    sessions : {"separate", "pooled"}, optional
        Take the files of a folder, the cells of a MATLAB array or the values of a column as sessions.
        Separate ones get the key `session`. Pooled ones make a pseudo-population, paired anew in each repeat.
    sessions_by : names, optional
        That column, or several, unless they have names such as "session" or "subject".
    trials, align, area : str, optional
        For NWB: the table of intervals ("trials"), its column of times ("start_time"), and a column of the
        units or their electrodes that splits them into layers.

    Returns
    -------
    Cells
        A cell for each labelling, layer, window and separate session.

    Examples
    --------
    >>> import tempfile
    >>> counts = np.random.default_rng(0).poisson(2, (30, 50, 4))  # trials × units × bins
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez_compressed(f"{folder}/day.npz", V1=counts, side=[0, 1] * 15, time=[25, 75, 125, 175])
    ...     cells = mc.read(f"{folder}/day.npz", labels="side", window=100)
    ...     cells["side"]["V1"][150]
    Manifolds(2 manifolds × 15 points × 50 features)
    """
    if isinstance(point_axis, bool) or not isinstance(point_axis, int | None):
        raise InputError(f"point_axis must be a whole number, but it is {point_axis!r}.")
    path = Path(source).expanduser().absolute() if isinstance(source, str | PathLike) else None
    labels = _names(labels)
    files = [_labels_file(name, path) for name in labels if is_readable(Path(name))]
    single = {"groups": groups, "time_unit": time_unit, "trials": trials, "align": align, "area": area}
    named: dict[str, Any] = {
        option: "".join(_names([name])) for option, name in single.items() if name is not None
    }
    request = Request(
        labels=tuple(name for name in labels if not is_readable(Path(name))),
        layers=_names(layers),
        features=_names(features),
        ignore=_names(ignore),
        point_axis=point_axis,
        missing=check_choice("treatment of missing values", missing, ("error", "drop-rows", "drop-features")),
        lone_rows=check_choice("treatment of lone rows", lone_rows, ("error", "drop", "keep")),
        decimal=None if decimal is None else check_choice("decimal mark", decimal, (".", ",")),
        sessions=check_choice("treatment of sessions", sessions, ("separate", "pooled")) if sessions else "",
        sessions_by=_names(sessions_by),
        **named,
        **time_options(time, window, stride, span),
    )
    if path:
        place, variables = path.name, sources.scan(path, request, skip=files)
    elif labelled_arrays.is_xarray(source):
        place, variables = f"The {type(source).__name__}", list(labelled_arrays.scan(source))
    else:
        raise InputError(
            f"read takes a path or an xarray object, not a {type(source).__name__}. For arrays, pass "
            "Manifolds(points, labels)."
        )
    if (trials or align or area) and not any(each.bins for each in variables):
        raise InputError(
            f"--trials, --align and --area cut the spikes or traces of NWB files, and {place} has none."
        )
    # One file of labels needs no name in the results. Several are told apart by theirs.
    alias = "labels" if len(files) == 1 and not request.labels else ""
    apart = [each for file in files for each in sources.scan_labels(file, request, alias or file.stem)]
    if len(files) > 1 and not request.labels:
        request = request._replace(labels=tuple(file.stem for file in files))
    variables = with_sessions(variables, request, place if path and path.is_dir() else "")
    recordings, reasons = pair(place, variables, request, ", ".join(file.name for file in files), apart)
    found = populations(place, recordings, request)
    tell_layers(place, recordings, sessions == "pooled")
    tell_windows_and_pools(found)
    if reasons:
        logger.warning("Left out: %s.", listed(reasons))
    return Cells(as_cells(found, request, settings(found, request)))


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
    beside = source and (source if source.is_dir() else source.parent) / path
    return beside if beside and beside.exists() and not path.exists() else path.absolute()
