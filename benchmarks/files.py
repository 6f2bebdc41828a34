"""CPU time of mc.read, with every value touched, against the bare library's read of the same file."""

import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io

import manicap as mc


def seconds(read, path):
    times = []
    for _ in range(3):
        path.touch()  # or manicap would reuse what it parsed
        start = time.process_time()
        read(path).max()
        times.append(time.process_time() - start)
    return min(times)


def forms(points, labels):
    table = pd.DataFrame(points).add_prefix("unit").copy().assign(labels=labels)
    arrays = {"x": points, "labels": labels}
    manifolds = np.empty(50, object)
    manifolds[:] = [points[labels == label].T for label in range(50)]

    def save_hdf5(path, **options):
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, **options)

    def read_hdf5(path):
        with h5py.File(path) as file:
            return file["x"][()]

    def read_mat(path):
        return scipy.io.loadmat(path)["x"]

    def read_cells(path):
        return np.hstack(list(read_mat(path).flat))

    def read_table(read):
        return lambda path: read(path).drop(columns="labels").to_numpy()

    return {
        "x.csv": (lambda path: table.to_csv(path, index=False), read_table(pd.read_csv)),
        "x.parquet": (table.to_parquet, read_table(pd.read_parquet)),
        "v6.mat": (lambda path: scipy.io.savemat(path, arrays), read_mat),
        "v7.mat": (lambda path: scipy.io.savemat(path, arrays, do_compression=True), read_mat),
        "cells.mat": (lambda path: scipy.io.savemat(path, {"x": manifolds}, do_compression=True), read_cells),
        "plain.h5": (save_hdf5, read_hdf5),
        "gzip.h5": (lambda path: save_hdf5(path, compression="gzip"), read_hdf5),
        "x.npz": (lambda path: np.savez(path, **arrays), lambda path: np.load(path)["x"]),
    }


def main(n_points=5000, n_features=2000):
    points = np.random.default_rng(0).normal(size=(n_points, n_features))
    with tempfile.TemporaryDirectory() as folder:
        for name, (save, bare) in forms(points, np.arange(n_points) % 50).items():
            path = Path(folder) / name
            save(path)
            theirs, ours = (
                seconds(bare, path),
                seconds(lambda path: mc.read(path).cells[0].load().points, path),
            )
            size = path.stat().st_size / 1e6
            print(
                f"{name:10} {size:4.0f} MB  bare {theirs:.3f} s  manicap {ours:.3f} s  {ours / theirs:.2f}×"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
