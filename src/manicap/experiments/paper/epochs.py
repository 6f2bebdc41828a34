"""SM6: word manifolds in Deep Speech 2 over the epochs of training."""

from manicap.experiments.lab import FINAL, Labs
from manicap.experiments.outcome import CAPACITY, Change, Claim, Outcome, levels
from manicap.report import charts

_RISES = {
    CAPACITY: True,
    "radius": False,
    "dimension": False,
    "center_correlation": False,
    "participation_ratio": True,
    "explained_variance_dimension": True,
}


def run(labs: Labs) -> Outcome:
    results = labs.joined(lambda lab: lab.epochs_study())
    last = max(levels(results, "epoch"))
    claims = []
    for value, rises in _RISES.items():
        change = Change.of(results, "epoch", 0, last, value, layer=FINAL["deepspeech2"])
        claim = f"{results.values[value].title} {'rises' if rises else 'falls'} with training"
        claims.append(
            Claim("SM6", claim, str(change), change.ratio.rises() if rises else change.ratio.falls())
        )
    return Outcome({"epochs": charts(results, "layers", measures=list(_RISES), control=False)}, claims)
