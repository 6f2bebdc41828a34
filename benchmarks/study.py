"""Time a study of layers × time steps with the default measures, and then resuming it.

python benchmarks/study.py                      12 × 100 cells of 50 × 20 × 800
python benchmarks/study.py --layers 2 --steps 5
python benchmarks/study.py --steps 10 --workers 1 2      on local Dask clusters of one-thread processes
"""

import argparse
import resource
import sys
import tempfile
import time
from functools import partial

import numpy as np

import manicap as mc
from manicap.data.cells import Cell, Cells, Key


def activations(layer, step, sizes):
    """Like a recurrent layer's: bounded, with a decaying spectrum, and best untangled late and mid-clip."""
    generator = np.random.default_rng([layer, step])
    labels = np.repeat(np.arange(sizes.manifolds), sizes.points)
    signal = 0.1 + (layer + 1) / sizes.layers * np.exp(-(((step + 0.5) / sizes.steps - 0.5) ** 2) / 0.05)
    centers = generator.standard_normal((sizes.manifolds, sizes.features), dtype=np.float32)
    noise = generator.standard_normal((len(labels), sizes.features), dtype=np.float32)
    spectrum = 3 / np.sqrt(np.arange(1, sizes.features + 1))
    mixing = generator.standard_normal((sizes.features,) * 2, dtype=np.float32) / np.sqrt(sizes.features)
    points = ((signal * centers[labels] + noise) * spectrum).astype(np.float32) @ mixing.astype(np.float32)
    return mc.Manifolds(np.tanh(points), labels)


def on_clusters(cells, counts):
    """Cells are in the client's memory, so that sending them is timed too."""
    from distributed import LocalCluster

    data = {str(cell.key): cell.load() for cell in cells.cells}
    start = time.perf_counter()
    local = mc.analyze(data, device="cpu").to_pandas()
    print(f"{len(data)} cells on threads: {time.perf_counter() - start:.1f} s")
    for count in counts:
        with LocalCluster(n_workers=count, threads_per_worker=1, dashboard_address=None) as cluster:
            mc.analyze(dict(list(data.items())[: 2 * count]), scheduler=cluster)  # the workers' imports
            start = time.perf_counter()
            equal = mc.analyze(data, scheduler=cluster, device="cpu").to_pandas().equals(local)
            print(f"{count} workers: {time.perf_counter() - start:.1f} s, equal results: {equal}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"layers": 12, "steps": 100, "manifolds": 50, "points": 20, "features": 800}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--n-jobs", type=int)
    parser.add_argument("--workers", type=int, nargs="+")
    sizes = parser.parse_args()
    cells = Cells(
        Cell(Key(layer=f"layer{layer}", step=step), partial(activations, layer, step, sizes))
        for layer in range(sizes.layers)
        for step in range(sizes.steps)
    )
    mc.analyze(cells.cells[0].load())  # compiles the kernels, if this is their first use
    if sizes.workers:
        on_clusters(cells, sizes.workers)
        return
    with tempfile.TemporaryDirectory() as out:
        for name in ("study", "resumed"):
            wall, cpu = time.perf_counter(), time.process_time()
            results = mc.analyze(cells, out=out, device="cpu", n_jobs=sizes.n_jobs)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU, {wall / len(cells.cells):.3f} s a cell")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    errors = results.to_pandas().error.count()
    print(f"peak memory {peak / 1e9:.2f} GB, {errors} errors; times include generating the data\n\n{results}")


if __name__ == "__main__":
    main()
