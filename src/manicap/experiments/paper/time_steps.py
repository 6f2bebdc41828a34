"""SM5: word capacity at each time step of Deep Speech 2, before and after training."""

from manicap.experiments.lab import FINAL, Lab
from manicap.experiments.outcome import CAPACITY, CHANGE, Claim, Outcome, cells
from manicap.report import charts

_NEAR, _FAR = 200, 600  # milliseconds from the centre of the word


def run(lab: Lab) -> Outcome:
    results = lab.deepspeech2_study(
        "steps",
        epochs="0,last",
        reduce="steps",
        step_ms=lab.scale.step_ms,
        measures="meanfield",
        control=False,
    )
    peaks, found = [], []
    for epoch in (0, "last"):
        by_step = cells(results, epoch=epoch, layer=FINAL["deepspeech2"]).set_index("step")[CAPACITY]
        away = by_step[abs(by_step.index) >= min(_FAR, by_step.index.max())].mean()
        peaks.append((by_step.max(), by_step.idxmax(), away))
        found.append(f"a peak of {by_step.max():.2f} at {by_step.idxmax():g} ms, and {away:.2f} far from it")
    (untrained, _, _), (trained, when, away) = peaks
    first = cells(results, epoch=0, layer="spectrogram")[CAPACITY].max()
    claims = [
        Claim(
            "SM5",
            "Before training, word capacity does not improve over the layers",
            f"{found[0]}; the spectrogram peaks at {first:.2f}",
            untrained < CHANGE * first,
        ),
        Claim(
            "SM5",
            "After training, it peaks at the word's time step",
            found[1],
            abs(when) <= _NEAR and trained > CHANGE * max(away, untrained),
        ),
    ]
    return Outcome(
        {"time-steps": charts(results, "heatmap", measures=[CAPACITY, "radius", "dimension"])}, claims
    )
