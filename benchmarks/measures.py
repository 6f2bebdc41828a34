"""Time every measure beside its peers, warm, in one run, and print a Markdown table.

python benchmarks/measures.py PEERS [--inputs 10x10x100 words/layer_04 ...] [--measures exact ...]
"""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np
import peers

import manicap as mc

MEASURES = {
    "meanfield": (lambda m: mc.meanfield(m), {"mftma": peers.authors_meanfield}),
    "rank0": (
        lambda m: mc.meanfield(m, center_rank=0),
        {"fast-neural-geometry": peers.fast_neural_geometry, "NNLS loop": peers.nnls_meanfield},
    ),
    "exact": (
        lambda m: mc.capacity(m, n_draws=peers.N_DRAWS),
        {"correlated_capacity": peers.correlated_capacity, "NNLS loop": peers.nnls_exact},
    ),
    "empirical": (
        lambda m: mc.empirical_capacity(m, n_dichotomies=peers.N_DICHOTOMIES),
        {"manifold_simcap_analysis": peers.simcap},
    ),
    "dimension": (lambda m: mc.total_dimension(m), {"mftma": peers.authors_dimension}),
}
INPUTS = ["10x10x100", "30x20x1000", "words/layer_04", "speakers/layer_07", "100x50x5000"]


def load(name):
    """Points in single precision, and labels."""
    if "/" not in name:
        manifolds = mc.synthetic.gaussian(*map(int, name.split("x")))
        return manifolds.points, manifolds.codes
    file, layer = name.split("/")
    with np.load(
        Path(os.environ.get("MANICAP_TEST_DATA", "../shared")) / "reference" / f"{file}.npz"
    ) as saved:
        return saved[layer].astype(np.float32), saved["labels"]


def from_arrays(measure, points, labels):
    return measure(mc.Manifolds(points, labels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help=f"folder with checkouts of {', '.join(peers.CHECKOUTS)}")
    parser.add_argument("--inputs", nargs="+", default=INPUTS)
    parser.add_argument("--measures", nargs="+", default=list(MEASURES), choices=list(MEASURES))
    options = parser.parse_args()
    peers.use_checkouts(options.peers)
    for warm_up in (mc.meanfield, mc.empirical_capacity, mc.total_dimension):
        warm_up(mc.synthetic.gaussian(6, 3, 30))

    print("| Measure | Input | manicap, s | Peer | Peer, s | Ratio | Remark |\n" + "|---" * 7 + "|")
    for name in options.inputs:
        points, labels = load(name)
        arrays = [np.ascontiguousarray(points[labels == label].T) for label in np.unique(labels)]
        for measure in options.measures:
            ours, rivals = MEASURES[measure]
            # From the raw arrays each time, so that nothing is reused between runs.
            seconds = peers.best_time(partial(from_arrays, ours, points, labels))
            for rival, run in rivals.items():
                theirs, remark = run(arrays)
                cells = [
                    measure,
                    name,
                    f"{seconds:.3g}",
                    rival,
                    f"{theirs:.4g}",
                    f"{theirs / seconds:.1f}",
                    remark,
                ]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
