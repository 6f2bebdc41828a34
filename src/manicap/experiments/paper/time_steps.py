"""SM5: word capacity at each time step of the recognizer, before and after training."""

from manicap.experiments.lab import FINAL, Labs
from manicap.experiments.outcome import CAPACITY, Change, Claim, Outcome, all_of, levels
from manicap.report import charts

_FAR = 600  # milliseconds from the centre of the word
_MARGIN = 1.1


def run(labs: Labs) -> Outcome:
    results = labs.joined(lambda lab: lab.steps_study())
    layers, last = levels(results, "layer"), max(levels(results, "epoch"))
    final = layers[-1] if labs[0].model else FINAL["deepspeech2"]
    steps = results.to_pandas().query("layer == @final").step.unique().tolist()
    before, center, after = (min(steps, key=lambda step: abs(step - time)) for time in (-_FAR, 0, _FAR))

    depth = Change.of(results, "layer", layers[0], final, epoch=0, step=center)
    peaks = [Change.of(results, "step", far, center, epoch=last, layer=final) for far in (before, after)]
    gain = Change.of(results, "epoch", 0, last, layer=final, step=center)
    claims = [
        Claim(
            "SM5",
            "Before training, word capacity does not improve over the layers (by 10% or more)",
            f"from {layers[0]} to {final}, {depth}",
            depth.ratio.between(0, _MARGIN),
        ),
        Claim(
            "SM5",
            "After training, it peaks at the word's time step",
            f"{gain.after:.3g} there, which is {peaks[0].ratio} that at {before:.0f} ms, "
            f"{peaks[1].ratio} that at {after:+.0f} ms and {gain.ratio} the untrained network's",
            all_of(change.ratio.rises() for change in [*peaks, gain]),
        ),
    ]
    figure = charts(results, "heatmap", measures=[CAPACITY, "radius", "dimension"])
    return Outcome({"time-steps": figure}, claims)
