"""SM4: words and speakers in a CNN trained on both at once."""

from manicap.experiments.lab import FINAL, Labs
from manicap.experiments.outcome import GEOMETRY, Change, Claim, Outcome, levels
from manicap.experiments.paper.speaker import by_task, gain_of_training
from manicap.report import charts
from manicap.study.results import Results


def run(labs: Labs) -> Outcome:
    studies = by_task(labs, "word", "speaker", "multitask")
    every_task = Results.concat(studies, key="task")
    final = {"layer": FINAL["cnn"], "epoch": max(levels(every_task, "epoch"))}
    claims = []
    for kind in ("word", "speaker"):
        gain = gain_of_training(studies["multitask"], kind)
        loss = Change.of(every_task, "task", kind, "multitask", manifolds=kind, **final)
        claims += [
            Claim("SM4", f"Training on both tasks untangles {kind}s", str(gain), gain.ratio.rises()),
            Claim("SM4", f"It does so less than training on {kind}s alone", str(loss), loss.ratio.falls()),
        ]
    return Outcome({"multitask-cnn": charts(studies["multitask"], measures=GEOMETRY)}, claims)
