"""SM1: theory against measured capacity, with the curves of separable fractions."""

import pandas as pd

from manicap.experiments.lab import Lab
from manicap.experiments.outcome import CAPACITY, Claim, Outcome, cells
from manicap.report import charts


def run(lab: Lab) -> Outcome:
    studies = lab.every_kind()
    table = pd.concat(map(cells, studies.values())).dropna(subset="empirical_capacity")
    gaps = (table[[CAPACITY, "capacity"]].div(table.empirical_capacity, axis=0) - 1).abs()
    median, worst = gaps.median(), gaps.max()
    claim = Claim(
        "SM1",
        "Mean-field capacity closely matches measured capacity (median gap under 10%)",
        f"over {len(table)} separable cells, a median gap of {median[CAPACITY]:.1%}, at most "
        f"{worst[CAPACITY]:.0%}; for exact capacity {median.capacity:.1%}, at most {worst.capacity:.0%}",
        median[CAPACITY] < 0.1,
    )
    return Outcome({"theory": charts(studies, "theory")}, [claim])
