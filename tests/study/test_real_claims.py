"""Claims that are known to be true of real data, and one that is known to be false."""

import numpy as np

import manicap as mc


def test_objects_are_less_tangled_in_it_than_in_v4(shared):
    areas = mc.read(shared / "data/recordings/majaj_hong.npz", labels="object")
    (row,) = mc.analyze(areas, measures="capacity", match=True, control=False).differences().itertuples()
    assert (row.first, row.second) == ("V4", "IT") and row.low > 1


def test_word_capacity_rises_and_falls_in_wav2vec2(shared):
    layers = mc.read(shared / "reference/words.npz", layers="layer_00,layer_07,layer_12")
    found = mc.analyze(layers, measures="capacity", n_manifolds=20, control=False).differences()
    ratios = found.set_index(["first", "second"]).ratio
    assert ratios["layer_00", "layer_07"] > 1 > ratios["layer_07", "layer_12"]


def test_meaningless_labels_of_blocks_give_chance_and_no_claim(shared):
    with np.load(shared / "data/recordings/haxby.npz") as saved:
        points, runs, categories = (
            saved["slice"],
            saved["run"],
            np.unique(saved["category"], return_inverse=True)[1],
        )
    generator = np.random.default_rng(0)
    labels = np.array([generator.permutation(8) for _ in range(runs.max() + 1)])[runs, categories]
    results = mc.analyze(mc.Manifolds(points, labels, groups=runs), measures="capacity,probe")
    row = results.to_pandas().iloc[0]
    assert row.probe_accuracy_low < 1 / 8 < row.probe_accuracy_high < 0.25
    assert not any(results.above_control(value=value).above.any() for value in ("capacity", "probe_accuracy"))
