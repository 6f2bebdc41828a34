"""SM4: words and speakers in a CNN trained on both at once."""

from manicap.experiments.lab import Lab
from manicap.experiments.outcome import CHANGE, GEOMETRY, Claim, Outcome
from manicap.experiments.paper.speaker import final_capacities
from manicap.report import charts


def run(lab: Lab) -> Outcome:
    claims = []
    for kind in ("word", "speaker"):
        before, shared = final_capacities(lab, "multitask", kind)
        _, alone = final_capacities(lab, kind, kind)
        claim = f"Training on both tasks untangles {kind}s, but less than training on {kind}s alone"
        found = f"{kind} capacity {before:.3f} to {shared:.3f}, against {alone:.3f} alone"
        claims.append(Claim("SM4", claim, found, CHANGE * before < shared < alone / CHANGE))
    return Outcome({"multitask-cnn": charts(lab.cnn_study("multitask"), measures=GEOMETRY)}, claims)
