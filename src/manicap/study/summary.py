"""The table of results as text for a terminal: a line a cell, with its control beside it."""

import math
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.cells import cell_len

from manicap.measures.declaration import Value
from manicap.study.tables import SHAPE, Row, to_rows
from manicap.wording import printable

if TYPE_CHECKING:
    from manicap.study.results import Results

MAX_LINES = 60  # for each labelling
_GAP = "  "
_MARK = "†"
_MARK_MEANS = (
    f"{_MARK}: a mean of only the parts that could be separated or measured, so it may be too high. The "
    "column incomplete counts them."
)

Column = list[str]  # two lines of heading, and then a text for each line


class _Line(NamedTuple):
    real: Row
    control: Row  # empty without one


def summarize(results: "Results", width: int) -> str:
    """A block of lines for each labelling, then a legend."""
    rows = to_rows(results.averaged())
    keys = [name for name in results.key_names if name not in results.observations]
    controls = {_key(row, keys): row for row in rows if row["control"] == "shuffled"}
    lines = [_Line(row, controls.get(_key(row, keys), {})) for row in rows if row["control"] != "shuffled"]
    blocks, notes = [], []
    for group in _grouped(lines, ["manifolds"]):
        shown, left_out = _choose(group, keys, results.headline)
        blocks.append(_block(shown, keys[1:], results, width))
        notes += left_out
    text = "\n\n".join(blocks)
    legend = {
        f"Values are means over {''.join(results.observations[:1])}s.": bool(results.observations),
        "In square brackets: the 95% interval.": any(
            line.real.get(f"{value.column}_low")
            for value in filter(None, [results.headline])
            for line in lines
        ),
        "In round brackets: with the labels shuffled.": bool(controls),
        "n/s: not separable.": " n/s" in text or "(n/s" in text,
        _MARK_MEANS: any(row["incomplete"] for row in rows) and _MARK in text,
        "failed: see the column error.": any(row["error"] for row in rows) and "failed" in text,
    }
    notes = [note for note, needed in legend.items() if needed] + list(dict.fromkeys(notes))
    return f"{text}\n\n{textwrap.fill(' '.join(notes), width)}".strip("\n") or "No results."


def _key(row: Row, keys: Iterable[str]) -> tuple[Any, ...]:
    return tuple(row[key] for key in keys)


def _grouped(lines: list[_Line], keys: list[str]) -> list[list[_Line]]:
    groups: dict[tuple[Any, ...], list[_Line]] = {}
    for line in lines:
        groups.setdefault(_key(line.real, keys), []).append(line)
    return list(groups.values())


def _choose(lines: list[_Line], keys: list[str], headline: Value | None) -> tuple[list[_Line], list[str]]:
    """At most MAX_LINES lines, and sentences that say which."""
    n_cells, how = len(lines), []
    over_time = _grouped(lines, [key for key in keys if key != "step"])
    if headline and n_cells > MAX_LINES and 1 < len(over_time) < n_cells:
        lines = [max(group, key=lambda line: line.real[headline.column] or 0) for group in over_time]
        how.append(f"each layer's step of highest {_printable(headline.title.lower())}")
    by_epoch = _grouped(lines, ["epoch"])
    if len(lines) > MAX_LINES and 2 < len(by_epoch) < len(lines):
        lines = by_epoch[0] + by_epoch[-1]
        how.append("the first and last epoch")
    if len(lines) > MAX_LINES:
        lines = [lines[index * (len(lines) - 1) // (MAX_LINES - 1)] for index in range(MAX_LINES)]
        how.append("evenly spaced rows")
    rest = "--format csv, results.csv and to_pandas() have them all."
    return lines, [f"Shown are {len(lines)} of {n_cells:,} cells: {', '.join(how)}.", rest] if how else []


def _block(lines: list[_Line], keys: list[str], results: "Results", width: int) -> str:
    def values(name: str) -> list[Any]:
        return [line.real.get(name) for line in lines]

    titles = {"step": f"step ({results.step_unit})"} if results.step_unit else {}
    named = [
        _padded(["", _printable(titles.get(key, key))], values(key))
        for key in keys
        if any(value is not None for value in values(key))
    ]
    # A size that all the lines share goes in the title.
    title, sizes = [], []
    nouns = {name: name[2:] for name in (*SHAPE, "n_groups", "n_repeats")}
    if results.observations:
        nouns["n_observations"] = f"{results.observations[0]}s"
    for name, noun in nouns.items():
        distinct = set(values(name)) - {None}
        if len(distinct) > 1:
            sizes.append(_aligned(["", noun, *(f"{n:,}" if n else "" for n in values(name))]))
        elif distinct:
            title.append(f"{distinct.pop():,} {noun}")
    if len(floors := {f"{floor:#.3g}" for floor in values("lower_bound") if floor}) == 1:
        title.append(f"capacity floor {floors.pop()}")

    by_measure = [
        [_column(lines, value, name, value == results.headline) for value in shown]
        for name, shown in _shown_values(results).items()
    ] or [[]]
    by_measure[0][:0] = sizes
    if any(p is not None for p in values("p_adjusted")):
        by_measure[0].append(
            _aligned(["adjusted", "p", *(f"{p:.2g}" if p else "" for p in values("p_adjusted"))])
        )
    parts = _wrapped(by_measure, width - sum(cell_len(column[0]) + len(_GAP) for column in named))
    labelling = lines[0].real["manifolds"]
    heading = ("" if labelling is None else f"{_printable(labelling)}: ") + ", ".join(title)
    bodies = ["\n".join(_GAP.join(row).rstrip() for row in zip(*named, *part, strict=True)) for part in parts]
    return "\n\n".join([heading, *(body.lstrip("\n") for body in bodies)])


def _shown_values(results: "Results") -> dict[str, list[Value]]:
    """By measure. Joined results may describe one measure more than once."""
    return {
        measure.name: [
            value for value in measure.values if value.role != "detail" and value.column in results.values
        ]
        for measure in results.measures
    }


def _column(lines: list[_Line], value: Value, measure: str, is_headline: bool) -> Column:
    """Headings, then "value [interval] (control)" for each line, with the same decimals throughout."""
    name = value.column
    numbers = sorted(abs(line.real[name]) for line in lines if _is_number(line.real[name]))
    typical = numbers[len(numbers) // 2] if numbers else 0
    decimals = min(6 if value.ceiling is None else 3, max(0, 2 - math.floor(math.log10(typical or 1))))
    decimals *= not value.whole
    is_score = value.role in ("score", "estimate")

    def show(row: Row) -> str:
        if row[name] is not None:
            # A remark names its measures, unless it is about all of a mean over observations.
            remark = row["incomplete"] or f"{measure} "
            marked = is_score and (f"{measure}:" in remark.split() or remark[0].isdigit())
            return f"{float(row[name]):.{decimals}f}{_MARK * marked}"
        if is_score and (row["reason"] or row.get("separable") is False):
            return "n/s"
        return "failed" if is_score and row["error"] else "-"

    def interval(row: Row) -> str:
        low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
        return f"[{low:.{decimals}f}, {high:.{decimals}f}]" if _is_number(low) and _is_number(high) else ""

    pieces = [[show(line.real) for line in lines]]
    if is_headline:
        pieces.append([interval(line.real) for line in lines])
    if is_score:
        pieces.append([f"({show(line.control)})" if line.control.get("n_points") else "" for line in lines])
    aligned = [_aligned(piece) for piece in pieces if any(piece)]
    top, _, bottom = _printable(value.heading or value.title.lower()).rpartition(" ")
    return _aligned([top, bottom, *map(" ".join, zip(*aligned, strict=True))])


def _is_number(value: Any) -> bool:
    return value is not None and math.isfinite(value)


def _wrapped(by_measure: list[list[Column]], room: int) -> list[list[Column]]:
    """The columns in parts that each fit in `room` characters. A measure's stay together where they can."""

    def fits(columns: list[Column]) -> bool:
        return len(_GAP.join(column[0] for column in columns)) <= room

    parts: list[list[Column]] = [[]]
    for columns in by_measure:
        for some in [columns] if fits(columns) else [[column] for column in columns]:
            if parts[-1] and not fits(parts[-1] + some):
                parts.append([])
            parts[-1] += some
    return parts


def _aligned(texts: list[str]) -> list[str]:
    width = max(map(len, texts))
    return [text.rjust(width) for text in texts]


def _padded(headings: list[str], values: list[Any]) -> list[str]:
    """A column of keys: names to the left, numbers to the right."""
    texts = headings + [_printable(value) for value in values]
    if not any(isinstance(value, str) for value in values):
        return _aligned(texts)
    width = max(map(cell_len, texts))
    return [text + " " * (width - cell_len(text)) for text in texts]


def _printable(value: Any) -> str:
    """A key or a name as the terminal shows it."""
    return printable("" if value is None else f"{value:g}" if isinstance(value, float) else str(value))
