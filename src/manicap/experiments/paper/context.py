"""SM7: word manifolds in Deep Speech 2 when it hears less on either side of the word."""

from manicap.experiments.lab import Lab
from manicap.experiments.outcome import CAPACITY, GEOMETRY, Claim, Outcome, cells
from manicap.report import charts

_WINDOWS = (0.25, 0.5, 1, 2)


def run(lab: Lab) -> Outcome:
    results = lab.deepspeech2_study("context", windows=_WINDOWS, epochs="last", control=False)
    table = cells(results).pivot(index="layer", columns="manifolds", values=CAPACITY)
    gaps = table.div(table["2 s"], axis=0).drop(columns="2 s") - 1
    worst = {window: gaps[window].abs().idxmax() for window in gaps}
    claim = Claim(
        "SM7",
        "Context matters little (under 20% in every layer, from 2 s down to 0.5 s)",
        "; ".join(f"{window}: {gaps.at[layer, window]:+.0%} in {layer}" for window, layer in worst.items()),
        gaps[["0.5 s", "1 s"]].abs().max(axis=None) < 0.2,
    )
    return Outcome({"context": charts(results, measures=GEOMETRY)}, [claim])
