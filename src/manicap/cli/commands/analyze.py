"""`manicap analyze`: measure the activations or recordings in a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import manicap
from manicap.cli.options import analysis_options

if TYPE_CHECKING:
    from manicap.study.results import Results


def _reading(metavar: str, help: str, panel: str = "Reading the file") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=panel)


def _names(help: str) -> Any:
    return _reading("NAMES", f"{help} Put commas between several.")


def _recording(metavar: str, help: str) -> Any:
    return _reading(metavar, help, "Time, sessions and NWB")


@analysis_options
def analyze(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="Points and labels in .npz, .npy, .mat, .nwb, .h5, .pt, .safetensors, .parquet, .csv, .tsv "
            "or .xlsx, or a folder with a file for each layer or session.",
        ),
    ],
    labels: Annotated[
        list[str] | None,
        _names("The columns or variables that label the points, or a file of labels. By default labels."),
    ] = None,
    groups: Annotated[
        str | None, _reading("NAME", "Each point's run or block. Points of one group are not independent.")
    ] = None,
    layers: Annotated[list[str] | None, _names("The variables, sheets or files to measure.")] = None,
    features: Annotated[list[str] | None, _names("The columns that are features, as in 'unit*'.")] = None,
    ignore: Annotated[list[str] | None, _names("Columns, variables or files to leave out.")] = None,
    point_axis: Annotated[
        int | None, _reading("N", "The axis of the points, where the number of labels does not tell.")
    ] = None,
    missing: Annotated[str | None, _reading("HOW", "For missing values: drop-rows or drop-features.")] = None,
    lone_rows: Annotated[
        str | None, _reading("HOW", "For a table's rows with a label of their own: drop or keep.")
    ] = None,
    decimal: Annotated[str | None, _reading("MARK", "The decimal mark, where numbers do not tell.")] = None,
    time: Annotated[
        str | None,
        _recording("NAME", "The vector of bin times (by default time), the time axis's number, or none."),
    ] = None,
    time_unit: Annotated[str | None, _recording("UNIT", "The times' unit, if the file gives none.")] = None,
    window: Annotated[float | None, _recording("X", "Sum the bins in windows of this length.")] = None,
    stride: Annotated[float | None, _recording("X", "Move windows by this. By default their length.")] = None,
    span: Annotated[str | None, _recording("FROM,TO", "The times to use, as in -200,500.")] = None,
    sessions: Annotated[
        str | None, _recording("HOW", "Take files as sessions: separate, or pooled into a pseudo-population.")
    ] = None,
    sessions_by: Annotated[str | None, _recording("NAMES", "Columns that tell sessions apart.")] = None,
    trials: Annotated[str | None, _recording("NAME", "NWB's table of intervals. By default trials.")] = None,
    align: Annotated[str | None, _recording("NAME", "Its column of times. By default start_time.")] = None,
    area: Annotated[str | None, _recording("NAME", "A column that splits NWB's units into layers.")] = None,
    **options: Any,
) -> "Results":
    """Measure the activations or recordings in a file, layer by layer."""
    lists = {"labels": labels, "layers": layers, "features": features, "ignore": ignore}
    reading: dict[str, Any] = {option: ",".join(names) for option, names in lists.items() if names}
    reading |= {"groups": groups, "point_axis": point_axis, "missing": missing, "lone_rows": lone_rows}
    reading |= {"decimal": decimal, "time": time, "time_unit": time_unit, "window": window, "stride": stride}
    reading |= {"span": span, "sessions": sessions, "sessions_by": sessions_by}
    reading |= {"trials": trials, "align": align, "area": area}
    given = {option: value for option, value in reading.items() if value is not None}
    cells = manicap.read(file, **given | ({"time": _time(time)} if time else {}))
    return manicap.analyze(cells, settings={"file": file.name, **given}, **options)


def _time(text: str) -> Any:
    if text.lower() == "none":
        return False
    return tuple(
        int(part) if part.strip().removeprefix("-").isdecimal() else part for part in text.split(",")
    )
