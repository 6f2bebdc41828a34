"""What an experiment gives, and the few ways in which experiments read their results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from manicap.report.chart import Chart
from manicap.study.results import Results

#: The paper's claims are about its own estimate.
CAPACITY = "meanfield_capacity"
GEOMETRY = [CAPACITY, "radius", "dimension", "center_correlation"]
#: Ratios closer to 1 than this count as no change.
CHANGE = 1.1


class Claim(NamedTuple):
    """What the paper says in one of its figures, what we found, and whether that meets the claim."""

    figure: str
    claim: str
    found: str
    held: bool | None  # None for a finding that tests no claim


@dataclass(frozen=True)
class Outcome:
    """The charts of each figure, by the name of its file, and the claims."""

    figures: Mapping[str, Sequence[Chart]]
    claims: list[Claim]


def cells(results: Results, control: str = "none", **keys: Any) -> pd.DataFrame:
    """The rows with these keys. An `epoch` of "last" is the latest."""
    table = results.to_pandas()
    if keys.get("epoch") == "last":
        keys["epoch"] = table.epoch.max()
    for key, value in {"control": control, **keys}.items():
        table = table[table[key] == value]
    return table


def rank_correlation(first: Any, second: Any) -> float:
    """Spearman's, over the pairs that have both values."""
    return float(pd.DataFrame({"a": list(first), "b": list(second)}).corr("spearman").to_numpy()[0, 1])
