"""Check a GPU: that it agrees with the CPU, and how fast it is. Prints Markdown tables.

python benchmarks/gpu.py [--peers FOLDER] [--checks agreement speed study]
"""

import argparse
import os
import statistics
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import peers
import torch
from measures import load
from study import activations

import manicap as mc
from manicap.data.cells import Cell, Cells, Key
from manicap.parallel import thread_map
from manicap.solvers.gpu import anchors

CAPACITIES = ["capacity", "meanfield_capacity", "pair_capacity"]


def on_card(points, labels):
    """As a model's layer, whose features are not a sample."""
    return mc.Manifolds(torch.tensor(points, device="cuda"), labels, sampled="points")


def median_time(job, budget=1.0):
    """Warm, and with a new seed each time. Every measure ends by bringing its result to the host."""
    job(0)
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        job(len(times) + 1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def largest_differences(card, host):
    ratios = card[CAPACITIES].reset_index(drop=True) / host[CAPACITIES]
    return " | ".join(f"{difference:.4%}" for difference in (ratios - 1).abs().max())


def agreement(_):
    print("\n| Input, with its control | Exact | Mean-field | Pairs |\n|---|---|---|---|")
    real = [f"{file}/layer_{n}" for file in ("words", "speakers") for n in ("00", "04", "07", "12")]
    for name in ["10x10x100", "30x20x1000", *real, "100x50x5000"]:
        try:
            manifolds = mc.Manifolds(*load(name))
        except FileNotFoundError:
            continue
        both = (
            mc.analyze(manifolds, measures="capacity,meanfield,geometry", device=each).to_pandas()
            for each in ("cuda", "cpu")
        )
        print(f"| {name} | {largest_differences(*both)} |")


def speed(options):
    points, labels = load("100x50x5000")
    manifolds = on_card(points, labels)

    def job(measure, sampled=(), **options):
        """From the raw tensor each time, so that no Gram matrix is reused."""
        return lambda seed: measure(
            mc.Manifolds(manifolds.points, labels, sampled=sampled), rng=seed, device="cuda", **options
        )

    jobs = {
        "mean-field, center_rank=0": job(mc.meanfield, center_rank=0),
        "mean-field": job(mc.meanfield),
        "mean-field, with intervals": job(mc.meanfield, "points"),
        "exact": job(mc.capacity),
        "exact, with its interval": job(mc.capacity, "points"),
        "exact, 200 draws": job(mc.capacity, n_draws=200),
        "total dimension": job(mc.total_dimension),
    }
    print("\n| 100 × 50 × 5,000, on the card | Time |\n|---|---|")
    times = {name: median_time(job) for name, job in jobs.items()}
    with mock.patch.object(anchors, "_fastest", lambda _: anchors.active_set):
        times["mean-field, center_rank=0, without Triton"] = median_time(jobs["mean-field, center_rank=0"])
    for name, seconds in times.items():
        print(f"| {name} | {1000 * seconds:.1f} ms |")
    if options.peers:
        peers.use_checkouts(options.peers, ["fast-neural-geometry"])
        arrays = [manifolds.points[rows].T for rows in manifolds.members]
        seconds = min(peers.fast_neural_geometry(arrays, "cuda")[0] for _ in range(3))
        ratio = seconds / times["mean-field, center_rank=0"]
        print(f"| fast-neural-geometry | {1000 * seconds:.0f} ms, {ratio:.0f}× center_rank=0 |")


def study(_):
    sizes = SimpleNamespace(layers=12, steps=100, manifolds=50, points=20, features=800)
    keys = [Key(layer=f"layer{layer}", step=step) for layer, step in np.ndindex(sizes.layers, sizes.steps)]
    made = thread_map(lambda cell: activations(*cell, sizes), np.ndindex(sizes.layers, sizes.steps), None)
    there = [on_card(manifolds.points, manifolds.codes) for manifolds in made]
    cells = [Cell(key, lambda loaded=loaded: loaded) for key, loaded in zip(keys, there, strict=True)]
    mc.analyze(Cells(cells[:2]), device="cuda")  # compiles the kernels, if this is their first use
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    results = mc.analyze(Cells(cells), device="cuda")
    seconds, peak = time.perf_counter() - start, torch.cuda.max_memory_allocated() / 1e9
    table = results.to_pandas()
    print(f"\n12 × 100 cells of 50 × 20 × 800: {seconds:.1f} s, {peak:.0f} GB, {table.error.count()} errors.")
    some, start = cells[::13], time.perf_counter()
    host = mc.analyze(Cells(some), device="cpu").to_pandas()
    ratio = (time.perf_counter() - start) * len(cells) / len(some) / seconds
    card = table[table.index // 2 % 13 == 0]
    print(f"Judged by {len(some)} cells, the CPU takes {ratio:.1f} times as long.")
    print(f"Largest differences from it: {largest_differences(card, host)}")


def main():
    checks = {check.__name__: check for check in (agreement, speed, study)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", type=Path, help="a folder with a checkout of fast-neural-geometry")
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {os.cpu_count()} cores")
    for name in options.checks:
        checks[name](options)


if __name__ == "__main__":
    main()
