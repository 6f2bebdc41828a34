"""SM2: the word error rate against word capacity in the last nonlinear layer, over training."""

from manicap.experiments.lab import FINAL, Lab
from manicap.experiments.outcome import CAPACITY, Claim, Outcome, cells, rank_correlation
from manicap.report import Axis, Chart, Lines, Series


def run(lab: Lab) -> Outcome:
    studies = {
        "CNN": (lab.cnn("word"), lab.cnn_study("word", epochs=None, layers=FINAL["cnn"]), FINAL["cnn"]),
        "Deep Speech 2": (lab.deepspeech2(), lab.deepspeech2_study("epochs"), FINAL["deepspeech2"]),
    }
    panels, claims = [], []
    for name, (training, results, layer) in studies.items():
        errors = 100 * training.to_pandas().word_error
        capacities = cells(results, manifolds="word", layer=layer).sort_values("epoch")[CAPACITY]
        series = Series("A checkpoint", errors, capacities)
        axes = Axis("Word error rate (%)"), Axis("Mean-field word capacity", from_zero=True)
        panels.append(Lines(name, *axes, [series]))
        correlation = rank_correlation(errors, capacities)
        found = (
            f"error {errors.iloc[0]:.0f}% to {errors.iloc[-1]:.1f}%, capacity {capacities.iloc[0]:.2f} to "
            f"{capacities.iloc[-1]:.2f}; rank correlation {correlation:.2f}"
        )
        claim = f"{name}: capacity rises as the error rate falls (rank correlation below -0.8)"
        claims.append(Claim("SM2", claim, found, correlation < -0.8))
    return Outcome({"error-rate": [Chart("", panels)]}, claims)
