"""Every speech network on one task, naming words: its error rate, its capacity by layer and its cost."""

import pandas as pd
import torch

from manicap.experiments.lab import Labs
from manicap.experiments.outcome import CAPACITY, Claim, Outcome, rows
from manicap.networks.lecture.sequence import SequenceModel
from manicap.networks.lecture.vocabulary import START, UNKNOWN
from manicap.report import Axis, Chart, Lines, Series, charts
from manicap.report.chart import COLORS, MARKERS
from manicap.speech.audio import SAMPLE_RATE
from manicap.training import cost

NETWORKS = (
    *("mlp", "rnn-embedding", "cnn-embedding", "cnn"),
    *("encoder-decoder", "attention", "transformer", "deepspeech2"),
)


def run(labs: Labs) -> Outcome:
    lab, studies, networks = labs[0], {}, []
    for name in NETWORKS:
        training, studies[name] = lab.word_study(name)
        table = rows(studies[name]).set_index("layer")[CAPACITY]
        network = training.load()
        clip = torch.ones(1, round(SAMPLE_RATE * (network.clip_seconds or 1)))
        one_word = [torch.tensor([[START, UNKNOWN]])] * isinstance(network, SequenceModel)
        costs = cost(network, [clip, *one_word], n_examples=1)
        networks.append(
            {
                "network": name,
                "word_error": training.errors["word_error"],
                "best_layer": table.idxmax(),
                CAPACITY: table.max(),
                "parameters": costs.parameters,
                "forward_operations": costs.forward_operations,
                "training_seconds": costs.training_seconds,
            }
        )
    summary = pd.DataFrame(networks)
    panels = [
        _bars(title, values)
        for title, values in {
            "Word error rate (%)": 100 * summary.word_error,
            "Best mean-field word capacity": summary[CAPACITY],
            "Parameters (thousands)": summary.parameters / 1e3,
            "Operations a clip (millions)": summary.forward_operations / 1e6,
        }.items()
    ]
    findings = [
        Claim(
            "architectures",
            row["network"],
            f"word error {row['word_error']:.1%}, capacity {row[CAPACITY]:.2f} in {row['best_layer']}, "
            f"{row['parameters']:,} parameters, {row['forward_operations']:,} operations and "
            f"{1000 * row['training_seconds']:.1f} ms of training a clip",
            None,
        )
        for row in networks
    ]
    by_layer = charts(studies, "layers", measures=[CAPACITY, "dimension"], control=False)
    return Outcome({"architectures": [Chart("", panels), *by_layer]}, findings)


def _bars(title: str, values: pd.Series) -> Lines:
    """In the colours that the networks have by layer."""
    bars = [
        Series(NETWORKS[i], [i], [value], COLORS[i], MARKERS[i % len(MARKERS)])
        for i, value in enumerate(values)
    ]
    return Lines(title, Axis("", NETWORKS), Axis("", from_zero=True), bars, bars=True)
