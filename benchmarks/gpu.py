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

CAPACITIES = ["capacity", "meanfield_capacity"]


def on_card(points, labels):
    return mc.Manifolds(torch.tensor(points, device="cuda"), labels)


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
    ratios = card.to_pandas()[CAPACITIES] / host.to_pandas()[CAPACITIES]
    return " | ".join(f"{difference:.4%}" for difference in (ratios - 1).abs().max())


def agreement(_):
    print("\n| Input, with its control | Exact | Mean-field |\n|---|---|---|")
    real = [f"{file}/layer_{n}" for file in ("words", "speakers") for n in ("00", "04", "07", "12")]
    for name in ["10x10x100", "30x20x1000", *real, "100x50x5000"]:
        try:
            manifolds = mc.Manifolds(*load(name))
        except FileNotFoundError:
            continue
        both = (mc.analyze(manifolds, measures="capacity,meanfield", device=each) for each in ("cuda", "cpu"))
        print(f"| {name} | {largest_differences(*both)} |")


def speed(options):
    points, labels = load("100x50x5000")
    manifolds = on_card(points, labels)
    jobs = {
        "mean-field, center_rank=0": lambda seed: mc.meanfield(manifolds, center_rank=0, rng=seed),
        "mean-field": lambda seed: mc.meanfield(manifolds, rng=seed),
        "exact": lambda seed: mc.capacity(manifolds, rng=seed),
        "exact, 200 draws": lambda seed: mc.capacity(manifolds, n_draws=200, rng=seed),
        "total dimension": lambda seed: mc.total_dimension(manifolds),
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
    mc.analyze(Cells(cells[:2]))  # compiles the kernels, if this is their first use
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    results = mc.analyze(Cells(cells))
    seconds, peak = time.perf_counter() - start, torch.cuda.max_memory_allocated() / 1e9
    table = results.to_pandas()
    print(f"\n12 × 100 cells of 50 × 20 × 800: {seconds:.1f} s, {peak:.0f} GB, {table.error.count()} errors.")
    host = mc.analyze(Cells(cells[::13]), device="cpu")
    card = mc.Results(table[table.index // 2 % 13 == 0].reset_index(drop=True))
    print(f"Largest differences from the CPU in {len(cells[::13])} cells: {largest_differences(card, host)}")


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
