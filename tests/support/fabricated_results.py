"""Results of any shape, made from a formula instead of being measured."""

from itertools import combinations, product

import numpy as np
import pandas as pd

from manicap.data.keys import key_names
from manicap.measures.declaration import Description
from manicap.measures.registry import registered
from manicap.stats.replicates import N_FOLDS, SOURCES, Replicates
from manicap.study.results import Results

FLOOR = 0.1
SIZES = ("n_manifolds", "n_points", "n_features", "lower_bound")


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
    noise=0.01,
    control=True,
    labels=tuple(f"word{index}" for index in range(6)),
    empirical=False,
    pairs=True,
    edit=None,
    settings=None,
    **keys,
):
    """`capacity` is a function like `hill`, or a value for each cell in turn.

    Every value has the relative standard deviation `noise`, or no replicates if that is None. `keys` gives
    the values of further keys. `edit(row)` may change or drop columns.
    """
    rng = np.random.default_rng(0)
    table, tables = [], {"per_manifold": [], "per_pair": [], "curves": []}
    cells = product(labellings, *keys.values(), epochs, layers, steps)
    for place, (labelling, *own, epoch, layer, step) in enumerate(cells):
        if callable(capacity):
            true = capacity(_along(layer, layers, 1), _along(step, steps, 0.5), _along(epoch, epochs, 1))
            true = FLOOR + (true - FLOOR) / (1 + labellings.index(labelling))
        else:
            true = capacity[place]
        for kind, value in [("none", true), ("shuffled", FLOOR)][: 1 + control]:
            key = {"manifolds": labelling, "layer": layer, "step": step, "epoch": epoch}
            key |= dict(zip(keys, own, strict=True)) | {"control": kind}
            row = key | dict(zip(SIZES, (len(labels), 20 * len(labels), 768, FLOOR), strict=True))
            row |= _values(value) | ({"empirical_capacity": 1.01 * value} if empirical else {})
            if edit:
                edit(row)
            table.append(row)
            if row.get("radius"):
                tables["per_manifold"] += [
                    key
                    | {
                        "label": label,
                        "n_points": 20,
                        "capacity": value / size,
                        "radius": row["radius"] * size,
                    }
                    for label, size in zip(labels, rng.uniform(0.93, 1.07, len(labels)).tolist(), strict=True)
                ]
            if pairs and kind == "none" and row.get("pair_capacity"):
                # Labels at even places are alike, and so are those at odd ones.
                tables["per_pair"] += [
                    key
                    | {"label": one, "other_label": other, "pair_capacity": value * (1 + 3 * ((i + j) % 2))}
                    for (i, one), (j, other) in combinations(enumerate(labels), 2)
                ]
            if empirical:
                tables["curves"] += [
                    key
                    | {"dimension": round(len(labels) / value * (1 + shift / 20)), "separable_fraction": part}
                    for shift, part in [(-4, 0.0), (-1, 0.25), (0, 0.5), (1, 0.75), (4, 1.0)]
                ]

    frame = pd.DataFrame(table, dtype=object)
    measures = [
        Description(measure.name, measure.version, values)
        for measure in registered().values()
        if (values := tuple(value for value in measure.values if value.column in frame))
    ]
    arrays = {}
    for value in (value for measure in measures for value in measure.values):
        if value.may_have_interval and noise is not None:
            replicates = _replicates(len(frame), noise)
            ends = replicates.interval(frame[value.column].to_numpy(float, na_value=np.nan))
            frame[f"{value.column}_low"], frame[f"{value.column}_high"] = ends
            arrays[f"replicates/{value.column}"] = replicates.pack()
    settings = {"sampled": ["points"]} | (settings or {})
    tables = {name: rows for name, rows in tables.items() if rows}
    return Results(
        frame, keys=key_names([keys]), tables=tables, arrays=arrays, measures=measures, settings=settings
    )


def _values(capacity):
    radius, dimension, utility = 0.9 * capacity**-0.25, 2.5 * capacity**-0.75, 0.8
    return {
        "capacity": capacity,
        "separable": True,
        "pair_capacity": utility * (1 + radius**-2) / dimension,
        "pair_radius": radius,
        "pair_dimension": dimension,
        "pair_utility": utility,
        "meanfield_capacity": 0.95 * capacity,
        "radius": 1.1 * radius,
        "dimension": 1.2 * dimension,
        "center_correlation": 0.03 / capacity,
        "participation_ratio": 200 * capacity,
        "explained_variance_dimension": int(500 * capacity),
    }


def _replicates(n_rows, noise):
    """Noise that no two cells share."""
    freedom = np.zeros((n_rows, len(SOURCES)))
    return Replicates(np.zeros((*freedom.shape, N_FOLDS)), freedom, np.full(n_rows, noise**2))


def _measured(row):
    return list(row)[list(row).index(SIZES[-1]) + 1 :]


def make_inseparable(row):
    row.update(capacity=None, separable=False)


def make_failed(row, message="Every point is the same."):
    row.update(dict.fromkeys(_measured(row)), error=message)


def keep_only(*columns):
    def edit(row):
        for name in set(_measured(row)) - set(columns):
            del row[name]

    return edit


def _along(value, values, alone):
    return values.index(value) / (len(values) - 1) if len(values) > 1 else alone


def _mixed(row):
    if row["layer"] == "conv" and row["control"] == "none":
        make_failed(row)
    elif row["layer"] == "head" or row["control"] == "shuffled":
        make_inseparable(row)


def _scattered(row):
    """Observations that differ a little, and a layer that only the first of them has."""
    number = row.get("seed", row.get("session"))
    row["capacity"] *= 1 + 0.01 * number * (row["control"] == "none")
    if row["layer"] == "head" and number:
        make_failed(row)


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
    "no replicates": lambda: fabricate(noise=None),
    "capacity alone": lambda: fabricate(edit=keep_only("capacity", "separable")),
    "dimension alone": lambda: fabricate(edit=keep_only("participation_ratio"), steps=range(3)),
    "seeds": lambda: fabricate(epochs=(0, 1, 2), seed=range(4), model=("small", "large"), edit=_scattered),
    "sessions": lambda: fabricate(
        steps=range(-100, 201, 100), session=range(4), edit=_scattered, settings=MS
    ),
    "a sweep": lambda: fabricate([None], width=(16, 32, 64), capacity=[0.2, 0.3, 0.4]),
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
