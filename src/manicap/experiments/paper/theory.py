"""SM1: theory against measured capacity, with the curves of separable fractions."""

import pandas as pd

from manicap.experiments.lab import Labs
from manicap.experiments.outcome import CAPACITY, Claim, Outcome, gap, gap_over_seeds
from manicap.report import charts

_MARGIN = 1.1


def run(labs: Labs) -> Outcome:
    studies = labs.every_kind()
    table = pd.concat((results.to_pandas() for results in studies.values()), ignore_index=True)
    table = table[table.control == "none"].dropna(subset=["empirical_capacity", CAPACITY])
    theory, exact = (
        gap_over_seeds(gap(table[value], table.empirical_capacity).groupby(table.seed).median())
        for value in (CAPACITY, "capacity")
    )
    claim = Claim(
        "SM1",
        "Mean-field capacity closely matches measured capacity (median gap under 10%)",
        f"over {len(table)} separable cells, a median gap of {theory}; for exact capacity {exact}",
        theory.between(0, _MARGIN),
    )
    return Outcome({"theory": charts(studies, "theory")}, [claim])
