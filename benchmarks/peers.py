"""The programs that manicap is timed against. Each function returns seconds for the full job, and a remark.

None of their code is in this project: they run from checkouts in a folder that you name.
"""

import contextlib
import importlib
import io
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.optimize import nnls

CHECKOUTS = ("neural_manifolds_replicaMFT", "correlated_capacity", "fast-neural-geometry")
N_DRAWS = 200
N_DICHOTOMIES = 101


def use_checkouts(folder: Path, names=CHECKOUTS) -> None:
    if missing := [name for name in names if not (folder / name).is_dir()]:
        sys.exit(f"{folder} lacks a checkout of {', '.join(missing)}")
    sys.path += [str(folder / name) for name in names]


def best_time(job, budget: float = 1.0) -> float:
    """The fastest of the runs that start within `budget` seconds."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            job()
        times.append(time.perf_counter() - start)
    return min(times)


def authors_meanfield(arrays):
    analyse = importlib.import_module("mftma.manifold_analysis_correlation").manifold_analysis_corr
    return best_time(lambda: analyse(arrays, 0, N_DRAWS, n_reps=1)), ""


def authors_dimension(arrays):
    analyse = importlib.import_module("mftma.alldata_dimension_analysis").alldata_dimension_analysis
    return best_time(lambda: analyse(arrays)), ""


def fast_neural_geometry(arrays, device="cpu"):
    analyse = importlib.import_module("manifold_analysis").manifold_analysis_fast
    return best_time(lambda: analyse(arrays, 0, N_DRAWS, device=device)), ""


def nnls_meanfield(arrays):
    def job():
        generator = np.random.default_rng(0)
        mean = sum(array.sum(axis=1) for array in arrays) / sum(array.shape[1] for array in arrays)
        for array in arrays:
            center = array.mean(axis=1)
            shape = (array - center[:, None]) / np.linalg.norm(center - mean)
            variances, axes = np.linalg.eigh(shape.T @ shape)  # several times faster than a QR
            lifted = np.vstack([(axes * np.sqrt(np.abs(variances))).T, np.ones(len(axes))])
            for draw in generator.standard_normal((N_DRAWS, len(lifted))):
                nnls(lifted, draw)

    return best_time(job), ""


def nnls_exact(arrays):
    generator = np.random.default_rng(0)
    points = np.concatenate(_centered(arrays), axis=1)
    if len(points) > points.shape[1]:
        points = np.linalg.qr(points, mode="r")
    columns = np.vstack([points / np.linalg.norm(points, axis=0).mean(), np.full(points.shape[1], 100.0)])
    sizes = [array.shape[1] for array in arrays]
    start, done = time.perf_counter(), 0
    while done < N_DRAWS and time.perf_counter() - start < 3:
        signs = np.where(generator.permutation(len(arrays)) < len(arrays) // 2, 1.0, -1.0)
        nnls(columns * np.repeat(signs, sizes), np.append(generator.standard_normal(len(points)), 0))
        done += 1
    return (time.perf_counter() - start) * N_DRAWS / done, _scaled(done, N_DRAWS, "draws")


def correlated_capacity(arrays):
    module = importlib.import_module("capacity.replica_correlations")
    n_points = sum(array.shape[1] for array in arrays)
    count = N_DRAWS if n_points <= 100 else 3 if n_points <= 1000 else 1
    solve, solving = module.minimize_quad_form, []

    def timed(*arguments):
        start = time.perf_counter()
        solution = solve(*arguments)
        solving.append(time.perf_counter() - start)
        return solution

    with mock.patch.object(module, "minimize_quad_form", timed):
        total = best_time(lambda: module.manifold_analysis_corr(_centered(arrays), 0, count), 1e-9)
    return total + (N_DRAWS - count) * np.mean(solving), _scaled(count, N_DRAWS, "draws")


def simcap(arrays):
    module = importlib.import_module("capacity.manifold_simcap_analysis")
    n_points, arrays = sum(array.shape[1] for array in arrays), _centered(arrays)
    with warnings.catch_warnings(action="ignore"):
        if n_points > 1000:
            # Its search tests both ends and then at least the middle. Only those three are counted here.
            # False keeps it from cutting the dichotomies to 5 at these sizes.
            sizes = (2, len(arrays[0]), len(arrays[0]) // 2)
            once = best_time(
                lambda: [module.compute_sep_Nc_general(arrays, size, 1, 0, False) for size in sizes]
            )
            return once * N_DICHOTOMIES, "a lower bound: its first three steps, scaled from 1 dichotomy"
        count = N_DICHOTOMIES if n_points <= 100 else 11
        total = best_time(lambda: module.manifold_simcap_analysis(arrays, count))
    return total * N_DICHOTOMIES / count, _scaled(count, N_DICHOTOMIES, "dichotomies")


def _centered(arrays):
    mean = np.concatenate(arrays, axis=1).mean(axis=1, keepdims=True, dtype=float)
    return [array - mean for array in arrays]


def _scaled(done: int, wanted: int, unit: str) -> str:
    return "" if done == wanted else f"scaled from {done} of {wanted} {unit}"
