"""SM8: theoretical capacity, empirical capacity and a linear classifier, layer by layer."""

from dataclasses import replace

from manicap.experiments.lab import Labs
from manicap.experiments.outcome import CAPACITY, Change, Claim, Outcome, rank_correlation, rows
from manicap.report import charts


def run(labs: Labs) -> Outcome:
    results = next(iter(labs.every_kind().values()))
    drawn, claims = [], []
    for kind in ("word", "speaker"):
        table = rows(results, manifolds=kind).set_index("layer")
        measures = table.filter([CAPACITY, "empirical_capacity", "probe_accuracy"]).dropna(axis=1, how="all")
        drawn += [
            replace(c, title=f"{kind} manifolds")
            for c in charts(results, manifolds=kind, measures=list(measures))
        ]
        claim = f"A classifier's accuracy follows {kind} capacity, from its lowest layer to its highest"
        if CAPACITY not in measures:
            claims.append(Claim("SM8", claim, "no layer has a capacity", "undecided"))
            continue
        lowest, highest = table[CAPACITY].idxmin(), table[CAPACITY].idxmax()
        change = Change.of(results, "layer", lowest, highest, "probe_accuracy", manifolds=kind)
        correlation = rank_correlation(table[CAPACITY], table.probe_accuracy)
        found = f"from {lowest} to {highest}, accuracy {change}; rank correlation {correlation:.2f}"
        claims.append(Claim("SM8", claim, found, change.ratio.rises()))
    return Outcome({"probe": drawn}, claims)
