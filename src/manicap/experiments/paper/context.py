"""SM7: word manifolds in the recognizer when it hears less on either side of the word."""

import math

from manicap.experiments.lab import Labs
from manicap.experiments.outcome import GEOMETRY, Change, Claim, Outcome, all_of, levels
from manicap.report import charts

_MARGIN = 1.2
# A quarter of a second is drawn but not judged: it cuts into most words, and not just their context.
_JUDGED = ("0.5 s", "1 s")


def run(labs: Labs) -> Outcome:
    results = labs.joined(lambda lab: lab.context_study())
    verdicts, found = [], []
    for window in _JUDGED:
        ratios = {
            layer: Change.of(results, "manifolds", "2 s", window, layer=layer).ratio
            for layer in levels(results, "layer")
        }
        ratios = {layer: ratio for layer, ratio in ratios.items() if not math.isnan(ratio.value)}
        verdicts += [ratio.between(1 / _MARGIN, _MARGIN) for ratio in ratios.values()]
        if ratios:
            layer = max(ratios, key=lambda name: abs(math.log(ratios[name].value)))
            found.append(f"{window} differs most from 2 s in {layer}, {ratios[layer]}")
    claim = "Context matters little (within 20% in every layer, from 2 s down to 0.5 s)"
    claims = [Claim("SM7", claim, "; ".join(found), all_of(verdicts))]
    return Outcome({"context": charts(results, measures=GEOMETRY)}, claims)
