"""Time the public functions on extreme shapes, each beside the arithmetic that it cannot avoid.

python benchmarks/breadth.py [--shapes 2x20x100 ...] [--jobs capacity ...]

A floor is timed here too, on the same cores: double-precision BLAS and LAPACK calls and Gaussian draws.
"""

import argparse
import logging
import math
import resource
import time
from types import SimpleNamespace

import numpy as np
from scipy.linalg import cholesky, eigvalsh, lapack
from study import activations

import manicap as mc
from manicap.parallel import thread_map

SHAPES = [
    "2x20x100",
    "50x20x800",
    "1000x3x2048",
    "1000x50x2048",
    "5x1000x4096",
    "10x1000x64",
    "10x10x1000000",
]


def seconds(job):
    """The best of the runs that start within half a second."""
    times = []
    while sum(times) < 0.5:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def load(shape):
    n_manifolds, n_points, n_features = map(int, shape.split("x"))
    if n_features > 5000:
        return mc.synthetic.gaussian(n_manifolds, n_points, n_features)
    return activations(
        0, 0, SimpleNamespace(layers=1, steps=1, manifolds=n_manifolds, points=n_points, features=n_features)
    )


def products(rows):
    blocks = (rows[:, start : start + 4096].astype(float) for start in range(0, rows.shape[1], 4096))
    return sum(block @ block.T for block in blocks)


def capacity_floor(manifolds, result):
    """The Gram matrix, a factor, one inverse, and twenty products for each draw."""
    matrix = products(manifolds.points)
    matrix.flat[:: len(matrix) + 1] += matrix.trace()
    cholesky(matrix, check_finite=False)
    if not result.separable:
        return
    step = lapack.dpotri(cholesky(matrix, check_finite=False))[0].astype(np.float32)
    draws = np.random.default_rng(0).standard_normal((result.n_draws, len(step))).astype(np.float32)
    for _ in range(20):
        draws @ step


def meanfield_floor(manifolds, result):
    """Each manifold in at most M axes, its draws and eight products with them; the centres' axes."""
    generator, centers = np.random.default_rng(0), []
    for rows in manifolds.members:
        points = manifolds.points[rows]
        centers.append(points.mean(axis=0))
        if len(points) < points.shape[1]:
            block = products(points)
            points = cholesky(block + block.trace() * np.eye(len(block)), check_finite=False)
        draws = generator.standard_normal((200, points.shape[1]))
        for _ in range(8):
            draws @ points.T
    if result.center_rank:
        np.linalg.eigh(np.array(centers) @ np.array(centers).T)


def dimension_floor(manifolds, _):
    points = manifolds.points
    smaller = products(points if len(points) < points.shape[1] else points.T)
    eigvalsh(smaller.astype(np.float32), check_finite=False)


def probe_floor(manifolds, _):
    """Principal axes, and for each of ten splits fifty steps of two products."""
    points = manifolds.points
    wide = len(points) < points.shape[1]
    axes = np.linalg.eigh(products(points if wide else points.T))[1]
    points = np.array((axes if wide else points @ axes)[: len(points) * 4 // 5], np.float32, order="C")
    weights = np.ones((points.shape[1], manifolds.n_manifolds), np.float32)
    for _ in range(500):
        points.T @ np.exp(1e-3 * (points @ weights))


def pairwise_floor(manifolds, _):
    """Each pair as a problem of its own, with 1,000 draws. The pairs are alike, so one is done many times."""
    products(manifolds.points)
    size = 2 * manifolds.sizes[0]
    pair = mc.Manifolds(np.eye(size), np.arange(size) % 2)
    result = SimpleNamespace(separable=True, n_draws=1000)
    thread_map(lambda _: capacity_floor(pair, result), range(math.comb(manifolds.n_manifolds, 2)), None)


JOBS = {
    "capacity": (mc.capacity, capacity_floor),
    "meanfield": (mc.meanfield, meanfield_floor),
    "center_rank=0": (lambda manifolds: mc.meanfield(manifolds, center_rank=0), meanfield_floor),
    "total_dimension": (mc.total_dimension, dimension_floor),
    "probe": (mc.probe, probe_floor),
    "pairwise": (mc.pairwise_capacity, pairwise_floor),
}


def compare(manifolds, job, floor):
    start = time.perf_counter()
    try:
        ours, result = seconds(lambda: job(manifolds))
    except mc.InputError:
        return f"refused in {time.perf_counter() - start:.1g} s"
    remark = "" if getattr(result, "separable", True) else ", not separable"
    return f"{ours:.2g} s, {ours / seconds(lambda: floor(manifolds, result))[0]:.1f}×{remark}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help="manifolds x points x features")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    logging.getLogger("manicap").setLevel(logging.ERROR)
    mc.analyze(load("6x10x50"), measures="all")  # compiles the kernels, if this is their first use
    print(f"| Shape | {' | '.join(options.jobs)} |\n|{'---|' * (1 + len(options.jobs))}")
    for shape in options.shapes:
        manifolds = load(shape)
        print(f"| {shape.replace('x', ' × ')} |", end="")
        for name in options.jobs:
            too_long = name in ("probe", "pairwise") and manifolds.n_points > 1000
            print(" not run |" if too_long else f" {compare(manifolds, *JOBS[name])} |", end="", flush=True)
        print()
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
