"""What an experiment gives, and how its results decide a claim of the paper."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from manicap.report import Chart
from manicap.stats.replicates import interval
from manicap.study.results import Results

#: The paper's claims are about its own estimate.
CAPACITY = "meanfield_capacity"
GEOMETRY = [CAPACITY, "radius", "dimension", "center_correlation"]

Verdict = Literal["held", "contradicted", "undecided"]


class Claim(NamedTuple):
    """What the paper says in one of its figures, what was found, and whether that bears the claim out."""

    figure: str
    claim: str
    found: str
    verdict: Verdict | None  # None for a finding that tests no claim


@dataclass(frozen=True)
class Outcome:
    """The charts of each figure, by the name of its file, and the claims."""

    figures: Mapping[str, Sequence[Chart]]
    claims: list[Claim]


class Ratio(NamedTuple):
    """A ratio with its 95% interval. What is unknown is NaN, and decides nothing."""

    value: float
    low: float
    high: float

    def between(self, least: float, most: float) -> Verdict:
        """Held if all of the interval lies between these, and contradicted if none of it does."""
        if least < self.low and self.high < most:
            return "held"
        return "contradicted" if self.high < least or most < self.low else "undecided"

    def rises(self) -> Verdict:
        return self.between(1, math.inf)

    def falls(self) -> Verdict:
        return self.between(0, 1)

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "no ratio"
        ends = "no interval" if math.isnan(self.low + self.high) else f"{self.low:.2f} to {self.high:.2f}"
        return f"×{self.value:.2f} ({ends})"


class Change(NamedTuple):
    """A value in two cells, and the test of their ratio by `Results.compare`."""

    before: float
    after: float
    ratio: Ratio

    @classmethod
    def of(
        cls, results: Results, key: str, first: Any, second: Any, value: str = CAPACITY, **keys: Any
    ) -> Self:
        """From `first` to `second` of `key`, in the cells with these other `keys`.

        With several seeds each is an observation. With one, the test covers the choice of clips alone.
        """
        before, after = (number(rows(results, **keys, **{key: level}), value) for level in (first, second))
        over = "seed" if "seed" in results.observations else None
        if math.isnan(before + after) or not (over or f"{value}_low" in results.to_pandas()):
            return cls(before, after, Ratio(after / before, math.nan, math.nan))
        # Only these two cells are compared, since others may have manifolds of another size.
        chosen = results.select(_has(results.to_pandas(), keys))
        (test,) = chosen.compare(key, first, second, value=value, over=over).to_dict("records")
        ends = (math.nan, math.nan) if math.isnan(test["p"]) else (test["low"], test["high"])
        return cls(before, after, Ratio(test["ratio"], *ends))

    def __str__(self) -> str:
        return f"{self.before:.3g} to {self.after:.3g}, {self.ratio}"


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a claim that needs each of these parts."""
    given = set(verdicts)
    return "contradicted" if "contradicted" in given else "held" if given == {"held"} else "undecided"


class Gap(Ratio):
    """The factor, 1 or more, by which two values differ."""

    def __str__(self) -> str:
        ends = f" ({self.low - 1:.1%} to {self.high - 1:.1%})" if self.high > self.value else ""
        return "unknown" if math.isnan(self.value) else f"{self.value - 1:.1%}{ends}"


def gap_over_seeds(gaps: pd.Series) -> Gap:
    """The mean of each seed's gap, with Student's interval.

    Noise only widens a gap, so a single seed's is an upper bound, which can uphold a claim but not refute it.
    """
    logarithms = np.log(gaps.dropna().to_numpy(float))
    if len(logarithms) < 2:
        gap = math.exp(logarithms[0]) if len(logarithms) else math.nan
        return Gap(gap, 1, gap)
    mean, error = math.exp(logarithms.mean()), logarithms.std(ddof=1) / math.sqrt(len(logarithms))
    low, high = interval(mean, error, len(logarithms) - 1)
    return Gap(mean, max(1.0, float(low)), float(high))


def gap(first: pd.Series, second: pd.Series) -> pd.Series:
    """The larger over the smaller."""
    return np.maximum(first / second, second / first).astype(float)


def rows(results: Results, **keys: Any) -> pd.DataFrame:
    """The rows of the true labels that have these keys, averaged over the seeds."""
    table = results.averaged()
    return table[_has(table, {"control": "none", **keys})]


def number(table: pd.DataFrame, value: str) -> float:
    """The value in a table of one row; NaN where it could not be measured."""
    return table[value].astype(float).item() if value in table and len(table) else math.nan


def levels(results: Results, key: str) -> list[Any]:
    """The values of a key that every seed has, in the order of the table."""
    table = results.to_pandas()
    n_seeds = table.groupby(key, sort=False)["seed"].nunique()
    return n_seeds.index[n_seeds == table["seed"].nunique()].tolist()


def rank_correlation(first: Any, second: Any) -> float:
    """Spearman's, over the pairs that have both values."""
    return float(pd.DataFrame({"a": list(first), "b": list(second)}).corr("spearman").to_numpy()[0, 1])


def _has(table: pd.DataFrame, keys: Mapping[str, Any]) -> np.ndarray:
    chosen = np.ones(len(table), bool)
    for key, level in keys.items():
        chosen &= table[key].isin([level]).to_numpy()
    return chosen
