"""SM3: words and speakers in a CNN trained on speakers, beside the one trained on words."""

from manicap.experiments.lab import FINAL, Lab
from manicap.experiments.outcome import CAPACITY, CHANGE, GEOMETRY, Claim, Outcome, cells
from manicap.report import charts


def run(lab: Lab) -> Outcome:
    claims = []
    for task, kind, claim in [
        ("word", "word", "Training on words untangles words"),
        ("speaker", "speaker", "Training on speakers untangles speakers"),
        ("speaker", "word", "Training on speakers leaves words more tangled than random weights do"),
    ]:
        before, after = final_capacities(lab, task, kind)
        held = after > CHANGE * before if task == kind else after < before
        claims.append(Claim("SM3", claim, f"{kind} capacity {before:.3f} to {after:.3f}", held))
    figures = {f"{task}-cnn": charts(lab.cnn_study(task), measures=GEOMETRY) for task in ("word", "speaker")}
    return Outcome(figures, claims)


def final_capacities(lab: Lab, task: str, kind: str) -> tuple[float, float]:
    """In the CNN's last nonlinear layer, before and after training."""
    table = cells(lab.cnn_study(task), manifolds=kind, layer=FINAL["cnn"])
    before, after = table.sort_values("epoch")[CAPACITY]
    return before, after
