"""The outcomes of a study's cells, put together as `Results`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manicap.data.keys import key_names
from manicap.data.manifolds import SAMPLED
from manicap.measures.declaration import Description
from manicap.study.ledger import Outcome
from manicap.study.permutations import COLUMNS as PERMUTATION_COLUMNS
from manicap.study.permutations import with_permutation_tests
from manicap.study.plan import Plan
from manicap.study.results import Results
from manicap.study.tables import REMARKS, SHAPE, refuse_taken_names


def check_key_names(names: Sequence[str], plan: Plan) -> None:
    """Refuse a key that would take the place of one of the tables' own columns."""
    further = [name for m in plan.measures for table in m.tables for name in (*table.index, *table.columns)]
    refuse_taken_names(names, [*_columns(plan, {"separable"}), *further])


def assemble(
    outcomes: list[Outcome], plan: Plan, settings: Mapping[str, Any], request: str | None
) -> Results:
    keys = key_names(outcome.key for outcome in outcomes)
    cells = [
        ({**outcome.key, "control": control}, combined)
        for outcome in outcomes
        for control, combined in outcome.by_control.items()
    ]
    arrays: dict[str, np.ndarray] = {}
    for place, (_, combined) in enumerate(cells):
        for name, array in combined.arrays.items():
            if name not in arrays:
                arrays[name] = np.full((len(cells), len(array)), np.nan, np.float32)
            arrays[name][place] = array

    filled = {name for _, combined in cells for name, value in combined.row.items() if value is not None}
    columns = _columns(plan, filled)
    table = pd.DataFrame(
        [key | combined.row for key, combined in cells], columns=[*keys, *columns], dtype=object
    )

    further = {}
    for name, own in _further_columns(plan).items():
        rows = [key | row for key, combined in cells for row in combined.tables.get(name, {}).values()]
        further[name] = pd.DataFrame(rows, columns=[*keys, "control", *own], dtype=object)
    sampled = [source for source in SAMPLED if any(source in outcome.sampled for outcome in outcomes)]
    return Results(
        with_permutation_tests(table, keys, arrays.get("null")),
        keys=keys,
        tables=further,
        arrays=arrays,
        measures=_descriptions(plan, {name for _, combined in cells for name in combined.off_floor}),
        settings={**settings, **plan.settings(), "sampled": sampled},
        devices=sorted({device for outcome in outcomes for device in outcome.devices}),
        request=request,
    )


def _descriptions(plan: Plan, off_floor: set[str]) -> list[Description]:
    """The measures that are `off_floor` lose their floor, since its column holds that of other splits."""
    return [
        replace(each, values=tuple(replace(value, floor="") for value in each.values))
        if each.name in off_floor
        else each
        for each in plan.descriptions()
    ]


def _columns(plan: Plan, filled: set[str]) -> list[str]:
    """The columns after the keys, given those that some row has `filled`. A failed measure keeps its own."""
    values = [value for measure in plan.measures for value in measure.values]
    columns = [
        "control",
        *SHAPE,
        *filled & {"n_groups"},
        *["n_repeats"] * (plan.n_repeats > 1),
        "lower_bound",
    ]
    columns += [value.floor for value in values if value.floor]
    for value in values:
        columns.append(value.column)
        if f"{value.column}_low" in filled or (value.may_have_interval and value.column not in filled):
            columns += [f"{value.column}_low", f"{value.column}_high"]
        if value.error or (value.may_have_interval and plan.n_repeats > 1):
            columns.append(f"{value.column}_se")
    if "separable" in filled:
        columns += ["separable", *["n_separable"] * (plan.n_repeats > 1)]
    return list(dict.fromkeys([*columns, *(PERMUTATION_COLUMNS if plan.n_permutations else ()), *REMARKS]))


def _further_columns(plan: Plan) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for table in (table for measure in plan.measures for table in measure.tables):
        own = [*["repeat"] * table.each_repeat, *table.index, *table.columns]
        columns[table.name] = list(dict.fromkeys([*columns.get(table.name, ()), *own]))
    return columns
