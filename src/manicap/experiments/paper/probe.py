"""SM8: theoretical capacity, empirical capacity and a linear classifier, layer by layer."""

from dataclasses import replace

from manicap.experiments.lab import Lab
from manicap.experiments.outcome import CAPACITY, Claim, Outcome, cells, rank_correlation
from manicap.report import charts


def run(lab: Lab) -> Outcome:
    results = next(iter(lab.every_kind().values()))
    drawn, claims = [], []
    for kind in ("word", "speaker"):
        table = cells(results, manifolds=kind)
        measures = table[[CAPACITY, "empirical_capacity", "probe_accuracy"]].dropna(axis=1, how="all")
        (chart,) = charts(results, manifolds=kind, measures=list(measures))
        drawn.append(replace(chart, title=f"{kind} manifolds"))
        correlation = rank_correlation(table[CAPACITY], table.probe_accuracy)
        claim = f"A classifier's accuracy follows {kind} capacity (rank correlation above 0.8)"
        claims.append(Claim("SM8", claim, f"{correlation:.2f} over {len(table)} layers", correlation > 0.8))
    return Outcome({"probe": drawn}, claims)
