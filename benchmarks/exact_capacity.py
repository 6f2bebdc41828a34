"""Time exact capacity: beside an older checkout at equal standard error, and on hard inputs.

python benchmarks/exact_capacity.py speed --base CHECKOUT     six shapes; --quick leaves out the largest
python benchmarks/exact_capacity.py spectra                   feature k scaled by k⁻², k⁻²·⁵ and k⁻³
python benchmarks/exact_capacity.py permutations
python benchmarks/exact_capacity.py narrow                    10 × 1,900 × 50
python benchmarks/exact_capacity.py one-vs-rest               1,000 × 50 × 2,048
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import manicap as mc

DATA = Path(os.environ.get("MANICAP_TEST_DATA", Path(__file__).parents[2] / "shared"))


def clusters(n_manifolds, n_points, n_features, strength=0.5, decay=0.0, seed=0):
    """Gaussian clouds about Gaussian centres, with feature k scaled by k to the power of −decay."""
    generator = np.random.default_rng(seed)
    points = generator.standard_normal((n_manifolds, n_points, n_features), dtype=np.float32)
    points += strength * generator.standard_normal((n_manifolds, 1, n_features), dtype=np.float32)
    points *= np.arange(1.0, n_features + 1) ** -decay
    return mc.Manifolds(points.reshape(-1, n_features), np.repeat(np.arange(n_manifolds), n_points))


def recorded(file, array, labels, **sizes):
    with np.load(DATA / file) as saved:
        return mc.Manifolds(saved[array].astype(np.float32), saved[labels]).subsample(**sizes)


SHAPES = {
    "Gaussian, 8 × 20 × 120": lambda: clusters(8, 20, 120),
    "IT, 16 × 12 × 168": lambda: recorded(
        "data/recordings/majaj_hong.npz", "IT", "object", n_manifolds=16, n_points=12
    ),
    "Speakers, 20 × 20 × 768": lambda: recorded(
        "reference/speakers.npz", "layer_04", "labels", n_manifolds=20
    ),
    "Words, 50 × 20 × 768": lambda: recorded("reference/words.npz", "layer_04", "labels"),
    "Decaying spectrum, 40 × 50 × 2,048": lambda: clusters(40, 50, 2048, decay=0.5),
    "Gaussian, 100 × 50 × 5,000": lambda: clusters(100, 50, 5000),
}


def timed(function, options):
    clock = time.process_time if options.n_jobs == 1 else time.perf_counter
    start = clock()
    return function(), clock() - start


def time_shape(name, options, n_draws=None):
    """Over a few seeds: the median time, the mean number of draws, and the relative standard error."""
    mc.capacity(clusters(8, 20, 120)), mc.capacity(clusters(8, 20, 120, strength=5))  # loads the kernels
    manifolds, rows = SHAPES[name](), []
    for seed in range(5 if manifolds.n_points <= 1000 else 1):
        given = {"n_draws": n_draws, "rng": seed, "n_jobs": options.n_jobs, "device": "cpu"}
        found, seconds = timed(lambda given=given: mc.capacity(manifolds, **given), options)
        rows.append((seconds, found.n_draws, (found.standard_error / found.capacity) ** 2))
    seconds, counts, variances = np.transpose(rows)
    return np.median(seconds), counts.mean(), np.sqrt(variances.mean())


def speed(options):
    print("| Manifolds | Now | Draws | Error | Before | Draws | Error | Before, at today's error | Gain |")
    print("|---" * 9 + "|")
    for name in list(SHAPES)[: -1 if options.quick else None]:
        seconds, count, error = time_shape(name, options)
        row = f"| {name} | {seconds:.3g} s | {count:.0f} | {error:.2%} |"
        if options.base:
            command = [sys.executable, __file__, "older", "--shape", name, "--error", str(error)]
            command += ["--n-jobs", str(options.n_jobs)] * bool(options.n_jobs)
            environment = os.environ | {"PYTHONPATH": str(options.base / "src")}
            before, count, error, matched = json.loads(subprocess.check_output(command, env=environment))
            row += (
                f" {before:.3g} s | {count:.0f} | {error:.2%} | {matched:.3g} s | {matched / seconds:.1f}× |"
            )
        print(row, flush=True)


def older(options):
    """What `speed` runs in the older checkout: its default, and then the draws that give today's error."""
    seconds, count, error = time_shape(options.shape, options)
    matched = time_shape(options.shape, options, round(count * (error / options.error) ** 2))[0]
    print(json.dumps([seconds, count, error, matched]))


def report(name, manifolds, options, **keywords):
    found, seconds = timed(lambda: mc.capacity(manifolds, n_jobs=options.n_jobs, **keywords), options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{name}: {found.capacity:.4g} ± {found.standard_error:.2g} in {seconds:.3g} s; {peak:.2f} GB")


def spectra(options):
    mc.capacity(clusters(8, 20, 120))
    for decay in (0, 2, 2.5, 3):
        report(f"50 × 20 × 768, k^-{decay}", clusters(50, 20, 768, decay=decay), options)


def permutations(options):
    for n_cells, shape, count in ((1, (2, 30, 100), 1000), (19, (7, 20, 132), 199)):
        cells = {f"cell {seed}": clusters(*shape, seed=seed) for seed in range(n_cells)}
        given = {"measures": ["capacity"], "n_permutations": count, "n_jobs": options.n_jobs}
        seconds = timed(lambda cells=cells, given=given: mc.analyze(cells, **given), options)[1]
        print(f"{n_cells} × {count} permutations of {shape}: {seconds:.3g} s")


def narrow(options):
    report("10 × 1,900 × 50", clusters(10, 1900, 50, strength=3), options)


def one_vs_rest(options):
    report("1,000 × 50 × 2,048", clusters(1000, 50, 2048, 0.4, 0.5), options, splits="one-vs-rest")


def main():
    jobs = {
        job.__name__.replace("_", "-"): job
        for job in (speed, older, spectra, permutations, narrow, one_vs_rest)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--base", type=Path, help="a checkout of an older commit")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--n-jobs", type=int, help="with 1, times are of the CPU and not of the clock")
    parser.add_argument("--shape", help=argparse.SUPPRESS)
    parser.add_argument("--error", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args()
    jobs[options.job](options)


if __name__ == "__main__":
    main()
