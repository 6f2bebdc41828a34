"""The columns of the permutation test, from each cell's capacity under many permutations of its labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manicap.stats.adjustment import permutation_p_values
from manicap.stats.replicates import LEVEL
from manicap.study.grouping import OBSERVATIONS, members, numbered

COLUMNS = ("p", "p_adjusted", "null_low", "null_high")


def family_keys(keys: Sequence[str]) -> list[str]:
    """The keys that the cells of one adjusted family share: the labelling, and the session or the like."""
    return [name for name in keys if name in ("manifolds", *OBSERVATIONS)]


def with_permutation_tests(
    table: pd.DataFrame, keys: Sequence[str], nulls: np.ndarray | None
) -> pd.DataFrame:
    """`nulls` (rows, 1 + permutations) has each row's capacities, under its true labels first."""
    if nulls is None:
        return table
    nulls = nulls.astype(float)
    found = np.full((len(COLUMNS), len(table)), np.nan)
    # Joined results may differ in their number of permutations. A value that is not finite is no test.
    counts = np.where(np.isinf(nulls).any(axis=1), 0, (~np.isnan(nulls)).sum(axis=1))
    for family in members(numbered(table, family_keys(keys))):
        lengths = set(counts[family]) - {0}
        for length in lengths:
            rows = family[counts[family] == length]
            p, adjusted = permutation_p_values(np.log(nulls[rows, :length]))
            band = np.quantile(nulls[rows, 1:length], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
            found[:, rows] = [p, np.minimum(1, adjusted * len(lengths)), *band]

    # Where permuted labels are not separable the test still holds, but its numbers are no capacities.
    cells = numbered(table, keys)
    inseparable = np.isin(cells, cells[table["capacity"].isna()])
    n_points, n_features = table[["n_points", "n_features"]].to_numpy(float, na_value=np.nan).T
    found[2:, inseparable | (n_points >= 2 * n_features)] = np.nan
    return table.assign(**dict(zip(COLUMNS, found, strict=True)))
