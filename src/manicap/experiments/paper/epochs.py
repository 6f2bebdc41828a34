"""SM6: word manifolds in Deep Speech 2 over the epochs of training."""

from manicap.experiments.lab import FINAL, Lab
from manicap.experiments.outcome import CAPACITY, CHANGE, Claim, Outcome, cells
from manicap.report import charts
from manicap.report.groups import TITLES

_RISES = {
    CAPACITY: True,
    "radius": False,
    "dimension": False,
    "center_correlation": False,
    "participation_ratio": True,
    "explained_variance_dimension": True,
}


def run(lab: Lab) -> Outcome:
    results = lab.deepspeech2_study("epochs")
    table = cells(results, layer=FINAL["deepspeech2"]).sort_values("epoch")
    claims = []
    for measure, rises in _RISES.items():
        before, after = table[measure].iloc[[0, -1]]
        claim = f"{TITLES[measure]} {'rises' if rises else 'falls'} with training"
        held = after > CHANGE * before if rises else before > CHANGE * after
        claims.append(Claim("SM6", claim, f"{before:.3g} to {after:.3g}", held))
    return Outcome({"epochs": charts(results, "layers", measures=list(_RISES), control=False)}, claims)
