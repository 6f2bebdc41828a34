"""Rows measured on several samples of one cell, combined into one row with standard errors."""

import math
from statistics import median_low
from typing import Any

import numpy as np

from manicap.study.tables import COUNTS, GEOMETRY, SCORES, Row

WITH_ERRORS = (*SCORES, *GEOMETRY, "participation_ratio")


@np.errstate(invalid="ignore")  # a few draws can give an infinite capacity
def combine(rows: list[Row]) -> Row:
    """Means, and medians of counts. A value that any repeat lacks is missing: the rest would be biased."""
    if len(rows) == 1:
        return rows[0]
    combined: Row = {"error": next((row["error"] for row in rows if row["error"]), None)}
    for name in rows[0]:
        values: list[Any] = [row.get(name) for row in rows]
        if name in combined or name.endswith("_se") or None in values:
            continue
        if name == "separable":
            combined[name] = all(values)
        elif name in COUNTS or len(set(values)) == 1:
            combined[name] = median_low(values)
        else:
            combined[name] = float(np.mean(values))
        if name in WITH_ERRORS:
            # A few repeats can agree by chance, but the mean is no surer than their random draws allow.
            of_draws = np.mean([(row.get(f"{name}_se") or 0) ** 2 for row in rows])
            combined[f"{name}_se"] = math.sqrt(max(np.var(values, ddof=1), of_draws) / len(rows))
    return combined


def combine_by_label(rows: list[Row]) -> list[Row]:
    """Each manifold's mean values over the repeats that sampled it."""
    groups: dict[tuple[object, object], list[Row]] = {}
    for row in sorted(rows, key=lambda row: row["control"]):
        groups.setdefault((row["control"], row["label"]), []).append(row)

    def mean(group: list[Row], name: str) -> float:
        return float(np.array([row[name] for row in group], dtype=float).mean())

    return [
        group[0] | {name: mean(group, name) for name in ("capacity", "radius", "dimension")}
        for group in groups.values()
    ]
