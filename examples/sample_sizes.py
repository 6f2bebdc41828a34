"""How do capacity, radius and dimension depend on the numbers of manifolds, points and features?

    python examples/sample_sizes.py FILE LAYER [--manifolds 2 5 10 20] [--points 2 5 10 20] [--features 100]

Varies one size at a time, with the other two at their largest. Prints the mean over several samples, and the
standard deviation of capacity between them. Run it on pilot data to see how much more you need.
"""

import argparse

import numpy as np
import pandas as pd

import manicap as mc

MEASURES = ["capacity", "meanfield_capacity", "radius", "dimension"]


def measure(layer, n_manifolds, n_points, n_features, n_samples):
    samples = {}
    for seed in range(n_samples):
        sample = layer.subsample(n_manifolds=n_manifolds, n_points=n_points, rng=seed)
        features = np.random.default_rng(seed).permutation(layer.n_features)[:n_features]
        samples[str(seed)] = mc.Manifolds(sample.points[:, features], sample.labels)
    table = mc.analyze(samples, measures="capacity,meanfield", control=False).to_pandas()
    sizes = {"P": n_manifolds, "M": n_points, "N": n_features, "floor": 2 / n_points}
    spread = {"capacity_sd": table["capacity"].std(skipna=False), "separable": table["separable"].mean()}
    return sizes | table[MEASURES].mean(skipna=False).to_dict() | spread


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("layer")
    parser.add_argument("--manifolds", type=int, nargs="+", default=[2, 5, 10, 20])
    parser.add_argument("--points", type=int, nargs="+", default=[2, 5, 10, 20])
    parser.add_argument("--features", type=int, nargs="+", default=[])
    parser.add_argument("--samples", type=int, default=10)
    options = parser.parse_args(arguments)
    layer = mc.read(options.file)[options.layer]

    n_manifolds, n_points = max(options.manifolds), max(options.points)
    sizes = [(count, n_points, layer.n_features) for count in options.manifolds]
    sizes += [(n_manifolds, count, layer.n_features) for count in options.points]
    sizes += [(n_manifolds, n_points, count) for count in options.features]
    table = pd.DataFrame(measure(layer, *size, options.samples) for size in dict.fromkeys(sizes))

    print(table.round(3).to_string(index=False))
    return table


if __name__ == "__main__":
    main()
