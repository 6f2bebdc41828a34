"""The table of results as text for a terminal: a line a cell, with its control beside it."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

from rich.cells import cell_len

from manicap.study.tables import CELL, GEOMETRY, SCORES, Row

MAX_LINES = 60  # for each labelling
_GAP = "  "
_HEADINGS = {
    "capacity": ("exact", "capacity"),
    "empirical_capacity": ("empirical", "capacity"),
    "meanfield_capacity": ("mean-field", "capacity"),
    "radius": ("", "radius"),
    "dimension": ("", "dim."),
    "center_correlation": ("center", "corr."),
    "probe_accuracy": ("probe", "accuracy"),
    "participation_ratio": ("part.", "ratio"),
    "explained_variance_dimension": ("90%", "dim."),
}
_NEED_SEPARABLE = ("capacity", "empirical_capacity")


class _Line(NamedTuple):
    real: Row
    control: Row  # empty without one


def summarize(rows: list[Row], step_unit: str | None, width: int) -> str:
    """A block of lines for each labelling, then a legend."""
    controls = {_key(row): row for row in rows if row["control"] == "shuffled"}
    lines = [_Line(row, controls.get(_key(row), {})) for row in rows if row["control"] != "shuffled"]
    blocks, notes = [], []
    for group in _grouped(lines, ["manifolds"]):
        shown, left_out = _choose(group)
        blocks.append(_block(shown, step_unit, width))
        notes += left_out
    text = "\n\n".join(blocks)
    legend = {
        "± standard error.": "±" in text,
        "In brackets: with the labels shuffled.": bool(controls),
        "n/s: not separable.": any(row.get("separable") is False for row in rows) and "n/s" in text,
        "failed: see the error column.": any(row["error"] for row in rows) and "failed" in text,
    }
    notes = [note for note, needed in legend.items() if needed] + list(dict.fromkeys(notes))
    return f"{text}\n\n{textwrap.fill(' '.join(notes), width)}".strip("\n") or "No results."


def _key(row: Row, fields: Iterable[str] = CELL) -> tuple[Any, ...]:
    return tuple(row[field] for field in fields)


def _grouped(lines: list[_Line], fields: list[str]) -> list[list[_Line]]:
    groups: dict[tuple[Any, ...], list[_Line]] = {}
    for line in lines:
        groups.setdefault(_key(line.real, fields), []).append(line)
    return list(groups.values())


def _choose(lines: list[_Line]) -> tuple[list[_Line], list[str]]:
    """At most MAX_LINES lines, and sentences that say which."""
    n_cells, how = len(lines), []
    by_layer = _grouped(lines, ["layer", "epoch"])
    if n_cells > MAX_LINES and 1 < len(by_layer) < n_cells:
        # The first score that most cells have: exact capacity is missing where they are not separable.
        known = {name: sum(line.real.get(name) is not None for line in lines) for name in _HEADINGS}
        score = max(known, key=known.__getitem__)
        lines = [max(group, key=lambda line: line.real.get(score) or 0) for group in by_layer]
        how.append(f"each layer's step of highest {score.replace('_', ' ')}")
    by_epoch = _grouped(lines, ["epoch"])
    if len(lines) > MAX_LINES and 2 < len(by_epoch) < len(lines):
        lines = by_epoch[0] + by_epoch[-1]
        how.append("the first and last epoch")
    if len(lines) > MAX_LINES:
        lines = [lines[index * (len(lines) - 1) // (MAX_LINES - 1)] for index in range(MAX_LINES)]
        how.append("evenly spaced rows")
    rest = "--format csv, results.csv and to_pandas() have them all."
    return lines, [f"Shown are {len(lines)} of {n_cells:,} cells: {', '.join(how)}.", rest] if how else []


def _block(lines: list[_Line], step_unit: str | None, width: int) -> str:
    def values(name: str) -> list[Any]:
        return [line.real.get(name) for line in lines]

    keys = [
        _padded(["", f"step ({step_unit})" if name == "step" and step_unit else name], values(name), name)
        for name in CELL[1:]
        if any(value is not None for value in values(name))
    ]
    # A size that all the lines share goes in the title.
    title, sizes = [], []
    for name in ("n_manifolds", "n_points", "n_features", "n_repeats"):
        distinct = set(values(name)) - {None}
        if len(distinct) > 1:
            sizes.append(_aligned(["", name[2:], *(f"{n:,}" if n else "" for n in values(name))]))
        elif distinct:
            title.append(f"{distinct.pop():,} {name[2:]}")
    if len(floors := {f"{floor:#.3g}" for floor in values("lower_bound") if floor}) == 1:
        title.append(f"capacity floor {floors.pop()}")

    room = width - sum(cell_len(column[0]) + len(_GAP) for column in keys)
    for controlled in ((*SCORES, *GEOMETRY), SCORES):
        measured = [_column(lines, name, name in controlled) for name in _HEADINGS if name in lines[0].real]
        parts = _wrapped(sizes + measured, room)
        if len(parts) == 1:
            break
    labelling = lines[0].real["manifolds"]
    heading = ("" if labelling is None else f"{_printable(labelling)}: ") + ", ".join(title)
    bodies = ["\n".join(_GAP.join(row).rstrip() for row in zip(*keys, *part, strict=True)) for part in parts]
    return "\n\n".join([heading, *(body.lstrip("\n") for body in bodies)])


def _column(lines: list[_Line], name: str, controlled: bool) -> list[str]:
    """Headings, then "value ±error (control)" for each line, with the same decimals throughout."""
    numbers = sorted(abs(line.real[name]) for line in lines if _is_number(line.real[name]))
    typical = numbers[len(numbers) // 2] if numbers else 0
    digits = 2 if name == "center_correlation" else 3
    decimals = min(6, max(0, digits - 1 - math.floor(math.log10(typical or 1))))
    decimals = 0 if name == "explained_variance_dimension" else decimals

    def show(row: Row) -> str:
        if row[name] is not None:
            return f"{float(row[name]):.{decimals}f}"
        if name in _NEED_SEPARABLE and row.get("separable") is False:
            return "n/s"
        return "failed" if row["error"] and (name == first or _has_values(row)) else "-"

    first = next(heading for heading in _HEADINGS if heading in lines[0].real)
    pieces = [[show(line.real) for line in lines]]
    if name == first:
        errors = [line.real.get(f"{name}_se") for line in lines]
        pieces.append([f"±{error:.{decimals}f}" if _is_number(error) else "" for error in errors])
    if controlled:
        pieces.append([f"({show(line.control)})" if _has_values(line.control) else "" for line in lines])
    aligned = [_aligned(piece) for piece in pieces if any(piece)]
    return _aligned([*_HEADINGS[name], *map(" ".join, zip(*aligned, strict=True))])


def _has_values(row: Row) -> bool:
    return any(row.get(name) is not None for name in (*_HEADINGS, "separable"))


def _is_number(value: Any) -> bool:
    return value is not None and math.isfinite(value)


def _wrapped(columns: list[list[str]], room: int) -> list[list[list[str]]]:
    """The columns in as many parts as it takes to fit each in `room` characters."""
    parts: list[list[list[str]]] = [[]]
    for column in columns:
        if parts[-1] and len(_GAP.join(each[0] for each in [*parts[-1], column])) > room:
            parts.append([])
        parts[-1].append(column)
    return parts


def _aligned(texts: list[str]) -> list[str]:
    width = max(map(len, texts))
    return [text.rjust(width) for text in texts]


def _padded(headings: list[str], values: list[Any], name: str) -> list[str]:
    """A column of keys: names to the left, numbers to the right."""
    texts = headings + [_printable(value) for value in values]
    if name != "layer":
        return _aligned(texts)
    width = max(map(cell_len, texts))
    return [text + " " * (width - cell_len(text)) for text in texts]


def _printable(value: Any) -> str:
    """Users' text with nothing that a terminal would obey."""
    text = "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)
