"""SM3: words and speakers in a CNN trained on speakers, beside the one trained on words."""

from functools import partial

from manicap.experiments.lab import FINAL, Lab, Labs
from manicap.experiments.outcome import GEOMETRY, Change, Claim, Outcome, levels
from manicap.report import charts
from manicap.study.results import Results


def run(labs: Labs) -> Outcome:
    studies, claims = by_task(labs, "word", "speaker"), []
    for task, kind, claim in [
        ("word", "word", "Training on words untangles words"),
        ("speaker", "speaker", "Training on speakers untangles speakers"),
        ("speaker", "word", "Training on speakers leaves words more tangled than random weights do"),
    ]:
        gain = gain_of_training(studies[task], kind)
        claims.append(
            Claim("SM3", claim, str(gain), gain.ratio.rises() if task == kind else gain.ratio.falls())
        )
    figures = {f"{task}-cnn": charts(results, measures=GEOMETRY) for task, results in studies.items()}
    return Outcome(figures, claims)


def by_task(labs: Labs, *tasks: str) -> dict[str, Results]:
    """For each task, its CNN before and after training."""
    return {task: labs.joined(partial(Lab.cnn_study, task=task)) for task in tasks}


def gain_of_training(results: Results, kind: str) -> Change:
    """Capacity in the CNN's last nonlinear layer, before and after training."""
    return Change.of(results, "epoch", 0, max(levels(results, "epoch")), manifolds=kind, layer=FINAL["cnn"])
