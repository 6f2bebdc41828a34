"""The speed of geometry and of the table of pairs, and the calibration of geometry's intervals and tests.

python -m benchmarks.geometry speed [--baseline CHECKOUT]   CHECKOUT is another version of manicap
python -m benchmarks.geometry calibration [--samples 240] [--only poisson] [--shuffled]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.calibration import DATA  # isort: skip
import manicap as mc

VALUES = ("capacity", "radius", "dimension", "utility")


def inputs():
    with np.load(DATA / "reference/words.npz") as saved:
        layers = {
            f"words, {name}": mc.Manifolds(saved[name], saved["labels"]) for name in ("layer_00", "layer_07")
        }
    layers["words, shuffled"] = layers["words, layer_00"].shuffled()
    for shape in [(2, 30, 100), (7, 20, 132), (14, 10, 88)]:
        noise = mc.synthetic.gaussian(*shape)
        centers = np.random.default_rng(1).standard_normal((shape[0], shape[2]))
        layers["×".join(map(str, shape))] = mc.Manifolds(
            noise.points + 0.4 * centers[noise.codes], noise.codes
        )
    return layers


def seconds(function, *arguments, repeats=3, **options):
    """The least processor time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def common_times():
    """What any version can measure: exact capacity's time; and the time and error of a table of 8."""
    found = {}
    for name, manifolds in inputs().items():
        few = manifolds.subsample(n_manifolds=min(8, manifolds.n_manifolds))
        tables, times = [], []
        for seed in range(4 if few.n_manifolds > 2 else 40):
            start = time.process_time()
            tables.append(mc.pairwise_capacity(few, rng=seed, n_jobs=1).to_numpy())
            times.append(time.process_time() - start)
        error = np.sqrt(np.nanmean(np.log(tables).var(axis=0, ddof=1)))
        found[name] = seconds(mc.capacity, manifolds, n_jobs=1), min(times), error
    return found


def loop_seconds(manifolds, found, reduced):
    """A loop over NNLS with as many pairs and draws, but no intervals. Twenty pairs stand for them all."""
    from support.geometry import pair_means

    parts = [manifolds.points[rows].astype(float) for rows in manifolds.members]
    pairs, generator = list(combinations(parts, 2))[:20], np.random.default_rng(0)
    taken = seconds(lambda: [pair_means(*pair, found.n_draws, generator, reduced=reduced) for pair in pairs])
    return taken * found.n_pairs / len(pairs)


def speed(options):
    theirs = ours = common_times()
    if options.baseline:
        code = "import json, benchmarks.geometry as b; print(json.dumps(b.common_times()))"
        environment = os.environ | {"PYTHONPATH": str(options.baseline / "src")}
        output = subprocess.run(
            [sys.executable, "-c", code], env=environment, check=True, stdout=subprocess.PIPE
        )
        theirs = json.loads(output.stdout)
    print("Milliseconds on one core. The baseline is", options.baseline or "this version")
    print(
        "| Input | geometry | points sampled alone | baseline's capacity | NNLS loop | in each pair's span "
        "| table of 8 (error) | baseline's table (error) |\n" + "|---" * 8 + "|"
    )
    for name, manifolds in inputs().items():
        found = mc.geometry(manifolds, n_jobs=1)
        layer = mc.Manifolds(manifolds.points, manifolds.codes, sampled="points")
        times = [
            *(seconds(mc.geometry, each, n_jobs=1) for each in (manifolds, layer)),
            theirs[name][0],
            *(loop_seconds(manifolds, found, reduced) for reduced in (False, True)),
        ]
        tables = [f"{1000 * taken:,.1f} ({error:.1%})" for _, taken, error in (ours[name], theirs[name])]
        print("|", " | ".join([name, *(f"{1000 * each:,.0f}" for each in times), *tables]), "|", flush=True)


def false_families(results, name):
    """The share of studies of 12 independent samples in which Holm's test claims any difference."""
    from manicap.stats.adjustment import holm
    from manicap.stats.replicates import Replicates, p_value

    logarithms = np.log([getattr(result, name) for result in results])
    replicates = Replicates.unpack([result.replicates[name].pack() for result in results])
    generator, claimed = np.random.default_rng(0), []
    for _ in range(200):
        first, second = generator.permutation(len(results))[:12][np.array(np.triu_indices(12, 1))]
        spread = (replicates[first] - replicates[second]).spread()
        claimed.append((holm(p_value(logarithms[first] - logarithms[second], *spread)) < 0.05).any())
    return np.mean(claimed)


def calibration(options):
    from support.coverage import coverage
    from support.populations import Simulated

    from benchmarks.calibration.intervals import measured, populations

    print("Each value: covered, width, claimed of one difference, claimed of any among 66, and power.")
    print("| Population |", " | ".join(VALUES), "|\n" + "|---" * 5 + "|")
    for population in populations():
        if options.only in str(population):
            measure = partial(mc.geometry, n_jobs=1)
            batches = measured(measure, population, options.samples, shuffled=options.shuffled)
            results, cells = [result for batch in batches for result in batch], []
            for name in VALUES:
                found = coverage(batches, name)
                # A recording has too few disjoint parts for twelve cells.
                family = f"{false_families(results, name):.0%}" if isinstance(population, Simulated) else "–"
                cells.append(
                    f"{found.covered:.0%} {found.width:.2f} {found.false_at_5:.0%} {family} {found.power:.0%}"
                )
            print(f"| {population} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["speed", "calibration"])
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--samples", type=int, default=240, help="for each population")
    parser.add_argument("--only", default="", help="keep the populations whose name holds this text")
    parser.add_argument("--shuffled", action="store_true", help="measure the shuffled control instead")
    arguments = parser.parse_args()
    {"speed": speed, "calibration": calibration}[arguments.job](arguments)
