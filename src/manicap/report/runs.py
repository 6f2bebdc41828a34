"""What the report's functions are given, as one `Results`: runs joined, and cells selected."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from manicap.errors import InputError, check_choice
from manicap.study.results import Results
from manicap.wording import abridged

Runs = Results | Mapping[str, Results]


def named_runs(runs: Runs) -> dict[str, Results]:
    """The runs by name. One that came without a name is called ""."""
    if isinstance(runs, Results):
        return {"": runs}
    if isinstance(runs, Mapping) and runs and all(isinstance(run, Results) for run in runs.values()):
        return {str(name): run for name, run in runs.items()}
    raise InputError(
        f"This needs Results, or a dict of them by name, but got {runs!r:.80}. "
        "mc.analyze makes them, and mc.Results.load(folder) reads saved ones."
    )


def joined(runs: dict[str, Results]) -> Results:
    """The runs told apart by the key "run" or, where they have that key already, by "outer run"."""
    if len(runs) == 1:
        return next(iter(runs.values()))
    key = "run"
    while any(key in run.key_names for run in runs.values()):
        key = f"outer {key}"
    return Results.concat(runs, key=key)


def selected(results: Results, wanted: Mapping[str, Any]) -> Results:
    """Only the cells whose keys have the `wanted` value, or one of the `wanted` values."""
    table = results.to_pandas()
    kept = np.ones(len(table), dtype=bool)
    for key, values in wanted.items():
        check_choice("key to select by", key, results.key_names)
        if values is None:
            continue
        levels = list(values) if pd.api.types.is_list_like(values) else [values]
        present = table[key].dropna().unique().tolist()
        if absent := [level for level in levels if level not in present]:
            names = abridged(map(repr, present), 30)
            raise InputError(f"The results have no {key} {absent[0]!r}. They have: {names or 'none'}.")
        # A run or a layer without steps or epochs stays, as a baseline.
        kept &= (table[key].isin(levels) | table[key].isna()).to_numpy()
    return results if kept.all() else results.select(kept)
