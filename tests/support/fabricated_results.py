"""Results of any shape, made from a formula instead of being measured."""

from itertools import product

import numpy as np

from manicap.study.results import Results

FLOOR = 0.1


def hill(depth, time, training):
    """Capacity that peaks two thirds into the network, in the middle of the clip, after training."""
    return 0.12 + (0.03 + 0.3 * training) * np.sin(2.3 * depth) ** 2 * np.exp(-8 * (time - 0.5) ** 2)


def fabricate(
    layers=("input", "conv", "block", "head"),
    *,
    labellings=(None,),
    steps=(None,),
    epochs=(None,),
    capacity=hill,
    control=True,
    labels=tuple(f"word{index}" for index in range(12)),
    empirical=False,
    edit=None,
    settings=None,
    seed=0,
):
    """`capacity` is a value per layer or a function like `hill`. `edit(row)` may change or drop columns."""
    rng = np.random.default_rng(seed)
    table, per_manifold, curves = [], [], []
    controls = ["none", "shuffled"][: 1 + control]
    for labelling, epoch, layer, step, kind in product(labellings, epochs, layers, steps, controls):
        if kind == "shuffled":
            value = FLOOR
        elif callable(capacity):
            value = capacity(_along(layer, layers, 1), _along(step, steps, 0.5), _along(epoch, epochs, 1))
            value = FLOOR + (value - FLOOR) / (1 + labellings.index(labelling))
        else:
            value = capacity[layers.index(layer)]
        keys = {"manifolds": labelling, "layer": layer, "step": step, "epoch": epoch, "control": kind}
        radius, dimension = 0.9 * value**-0.25, 2.5 * value**-0.75
        row = keys | {
            "n_manifolds": len(labels),
            "n_points": 20 * len(labels),
            "n_features": 768,
            "lower_bound": FLOOR,
            "capacity": value,
            "capacity_se": 0.01 * value,
            "separable": True,
            "meanfield_capacity": 0.95 * value,
            "meanfield_capacity_se": 0.005 * value,
            "radius": radius,
            "dimension": dimension,
            "center_correlation": 0.03 / value,
            "participation_ratio": 200 * value,
            "explained_variance_dimension": int(500 * value),
        }
        if empirical:
            row |= {"empirical_capacity": 1.01 * value, "empirical_capacity_se": 0.015 * value}
            curves += [
                keys
                | {"dimension": round(len(labels) / value * (1 + shift / 20)), "separable_fraction": part}
                for shift, part in [(-4, 0.0), (-1, 0.25), (0, 0.5), (1, 0.75), (4, 1.0)]
            ]
        if edit:
            edit(row)
        table.append(row)
        if row.get("radius"):
            per_manifold += [
                keys
                | {"label": label, "n_points": 20}
                | {"capacity": value / size, "radius": radius * size, "dimension": dimension * size}
                for label, size in zip(labels, rng.uniform(0.93, 1.07, len(labels)).tolist(), strict=True)
            ]
    return Results(table, per_manifold=per_manifold, curves=curves, settings=settings)


def make_inseparable(row):
    row.update(capacity=None, capacity_se=None, separable=False)


def make_failed(row, message="Every point is the same."):
    for name in list(row)[8:]:
        del row[name]
    row["error"] = message


def keep_only(*measures):
    def edit(row):
        for name in list(row)[9:]:
            if name.removesuffix("_se") not in measures:
                del row[name]

    return edit


def _along(value, values, alone):
    return values.index(value) / (len(values) - 1) if len(values) > 1 else alone


def _mixed(row):
    if row["layer"] == "conv" and row["control"] == "none":
        make_failed(row)
    elif row["layer"] == "head" or row["control"] == "shuffled":
        make_inseparable(row)


def _repeated(row):
    row.update(n_repeats=5, radius_se=0.01, dimension_se=0.1, center_correlation_se=0.004)


DEEP = ["input"] + [
    f"wav2vec2.encoder.layers.{block}.{part}"
    for block in range(33)
    for part in ("attention.out_proj", "feed_forward.output_dense", "final_layer_norm")
]
MS = {"step_unit": "ms", "model": "deepspeech2"}

SHAPES = {
    "one cell": lambda: fabricate([None]),
    "four layers": lambda: fabricate(empirical=True),
    "deep": lambda: fabricate(DEEP, labels=("a", "b", "c")),
    "labellings": lambda: fabricate(labellings=("word", "speaker", "phoneme")),
    "steps": lambda: fabricate(steps=range(-400, 401, 20), settings=MS, labels=("a", "b", "c")),
    "one layer's steps": lambda: fabricate([None], steps=range(9)),
    "epochs": lambda: fabricate(epochs=(0, 1 / 3, 2 / 3, 1, 2, 4), labellings=("word", "speaker")),
    "steps and epochs": lambda: fabricate(steps=range(-200, 201, 100), epochs=(0, 1, 2, 8), settings=MS),
    "trouble": lambda: fabricate(edit=_mixed),
    "trouble in time": lambda: fabricate(steps=range(5), edit=_mixed),
    "all failed": lambda: fabricate(edit=make_failed),
    "never separable": lambda: fabricate(edit=make_inseparable),
    "no control": lambda: fabricate(control=False),
    "capacity alone": lambda: fabricate(edit=keep_only("capacity", "separable")),
    "dimension alone": lambda: fabricate(edit=keep_only("participation_ratio"), steps=range(3)),
    "repeats": lambda: fabricate(edit=_repeated, settings={"repeats": 5}),
    "same layers": lambda: {
        "trained": fabricate(),
        "untrained": fabricate(capacity=[0.12, 0.13, 0.13, 0.12]),
    },
    "other layers": lambda: {
        "cnn": fabricate(epochs=(0, 5), labellings=("word", "speaker")),
        "wav2vec2": fabricate(
            [f"layer_{n}" for n in range(7)], labellings=("word", "speaker"), steps=range(3)
        ),
    },
}
