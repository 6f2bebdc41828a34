"""SM2: the word error rate against word capacity in the last nonlinear layer, over training."""

import pandas as pd

from manicap.experiments.lab import FINAL, Labs
from manicap.experiments.outcome import CAPACITY, Change, Claim, Outcome, levels, rank_correlation, rows
from manicap.report import Axis, Chart, Lines, Series

_STILL_UNTRAINED = 0.9  # of the error rate at epoch 0


def run(labs: Labs) -> Outcome:
    studies = {
        "CNN": (
            [lab.cnn("word") for lab in labs],
            labs.joined(lambda lab: lab.cnn_study("word", epochs=None, layers=FINAL["cnn"])),
            FINAL["cnn"],
        ),
        "Deep Speech 2": (
            [lab.deepspeech2() for lab in labs],
            labs.joined(lambda lab: lab.epochs_study()),
            FINAL["deepspeech2"],
        ),
    }
    panels, claims = [], []
    for name, (trainings, results, layer) in studies.items():
        epochs, keys = sorted(levels(results, "epoch")), {"manifolds": "word", "layer": layer}
        errors = pd.concat(training.to_pandas() for training in trainings).groupby("epoch").word_error.mean()
        errors = 100 * errors.loc[epochs]
        capacities = rows(results, **keys).set_index("epoch")[CAPACITY].loc[epochs]
        axes = Axis("Word error rate (%)"), Axis("Mean-field word capacity", from_zero=True)
        panels.append(Lines(name, *axes, [Series("A checkpoint", errors, capacities)]))
        # The claim is that the two change at once, so what capacity gains before the error falls is left out.
        start = errors.index[errors >= _STILL_UNTRAINED * min(100, errors.iloc[0])].max()
        found = f"the error is still {errors.iloc[-1]:.0f}%"
        claim = Claim("SM2", f"{name}: capacity rises while the error rate falls", found, "undecided")
        if start < epochs[-1]:
            change = Change.of(results, "epoch", start, epochs[-1], **keys)
            found = (
                f"from epoch {start:g} to {epochs[-1]:g}, error {errors.loc[start]:.0f}% to "
                f"{errors.iloc[-1]:.1f}% and capacity {change}; over all epochs their rank correlation is "
                f"{rank_correlation(errors, capacities):.2f}"
            )
            claim = claim._replace(found=found, verdict=change.ratio.rises())
        claims.append(claim)
    return Outcome({"error-rate": [Chart("", panels)]}, claims)
