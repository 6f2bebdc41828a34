"""One small dataset, and each form in which a lab might have saved it."""

import warnings
from datetime import UTC, datetime

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
from safetensors.numpy import save_file

NAMES = ["NA", "07", "7", "null"]
LABELS = np.repeat(NAMES, 3)
CODES = np.repeat([1, 2, 3, 4], 3)
_rng = np.random.default_rng(0)
# Excel's writers keep 15 digits.
POINTS = (2 * _rng.normal(size=(4, 9))[CODES - 1] + _rng.normal(size=(12, 9))).round(12)
UNITS = [f"unit{number}" for number in range(1, 10)]


def frame(**columns):
    return pd.DataFrame({"labels": LABELS, **columns, **dict(zip(UNITS, POINTS.T, strict=True))})


def cells(items):
    array = np.empty((1, len(items)), object)
    for index, item in enumerate(items):
        array[0, index] = item
    return array


def save_mat(path, variables, version):
    if version == "7.3":
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            hdf5storage.savemat(str(path), variables, store_python_metadata=False, truncate_existing=True)
    else:
        scipy.io.savemat(path, variables, do_compression=version == "7")


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            text = array.dtype.kind == "U"
            file.create_dataset(name, data=array.astype(object) if text else array, **options)


def _save_torch(path):
    import torch

    torch.save({"v1": torch.tensor(POINTS), "labels": LABELS.tolist()}, path)


def _save_text(text):
    return lambda path: path.write_bytes(text().encode())


def _save_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Recorded in May", "by two people"]}).to_excel(book, sheet_name="About")
        frame(trial=range(12)).to_excel(book, startrow=3, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Responses of V1"


def _with_labels(name, save_points, save_labels):
    def save(path):
        save_points(path)
        save_labels(path.with_name(name))
        return {"labels": name}

    return save


def _folder(save_layer, layer, save_labels=None, labels=None):
    def save(path):
        path.mkdir()
        save_layer(path / layer)
        (path / ".DS_Store").write_bytes(b"\0")
        (path / "README.txt").write_text("Recorded in May, by 2 people")
        if labels:
            save_labels(path / labels)

    return save


def _npy(path):
    np.save(path, POINTS)


def _lines(path):
    path.write_text("\n".join(LABELS))


_MANIFOLDS = cells([POINTS[code == CODES].T for code in (1, 2, 3, 4)])
_MATLAB = {
    "cellstr": {"v1": POINTS.T, "labels": cells(LABELS.tolist())},
    "cell array": {"v1": _MANIFOLDS, "labels": cells(NAMES).T},
}

# By name: the file's name, and the function that saves it and gives any options that reading it needs.
FORMS = {
    "npz": ("data.npz", lambda path: np.savez(path, labels=LABELS, v1=POINTS)),
    "compressed npz": ("data.npz", lambda path: np.savez_compressed(path, v1=POINTS.T, LABEL=LABELS)),
    "npy, labels in txt": ("v1.npy", _with_labels("y.txt", _npy, _lines)),
    "npy, labels in npy": ("v1.npy", _with_labels("y.npy", _npy, lambda path: np.save(path, LABELS))),
    "npy, labels in csv": ("v1.npy", _with_labels("y.csv", _npy, pd.Series(LABELS).to_csv)),
    **{
        f"mat {version}, {kind}": ("data.mat", lambda path, v=version, k=kind: save_mat(path, _MATLAB[k], v))
        for version in ("6", "7", "7.3")
        for kind in ("cellstr", "cell array")
    },
    "mat, sparse and char": (
        "data.mat",
        lambda path: save_mat(path, {"v1": scipy.sparse.csc_array(POINTS), "Labels": LABELS}, "6"),
    ),
    "hdf5": ("data.h5", lambda path: save_hdf5(path, {"v1": POINTS, "labels": LABELS})),
    "compressed hdf5": (
        "data.HDF5",
        lambda path: save_hdf5(path, {"v1": POINTS, "meta/labels": LABELS.astype("S")}, compression="gzip"),
    ),
    "pt": ("data.pt", _save_torch),
    "safetensors": ("a.safetensors", _with_labels("y.txt", lambda p: save_file({"v1": POINTS}, p), _lines)),
    "parquet": ("v1.parquet", lambda path: frame(trial=range(12)).set_index("labels").to_parquet(path)),
    "parquet of lists": (
        "data.parquet",
        lambda path: pd.DataFrame({"label": LABELS, "rt": POINTS[:, 0], "v1": list(POINTS)}).to_parquet(path),
    ),
    "csv": ("v1.csv", lambda path: frame().to_csv(path, index=False)),
    "csv with an index": ("v1.csv", lambda path: frame().set_axis(range(50, 14, -3)).to_csv(path)),
    "german csv": (
        "v1.csv",
        _save_text(
            lambda: (
                "\ufeffAntworten, V1;;\r\n\r\n"
                + frame()
                .to_csv(sep=";", decimal=",", lineterminator="\n", index=False)
                .replace("\n", "\r\n;;;\r\n")
            )
        ),
    ),
    "tsv": ("v1.tsv", lambda path: frame(note="ok").to_csv(path, sep="\t", index=False)),
    "excel's unicode text": (
        "v1.txt",
        lambda path: frame(note="thé").to_csv(path, sep="\t", index=False, encoding="utf-16"),
    ),
    "savetxt": ("v1.txt", _with_labels("y.txt", lambda path: np.savetxt(path, POINTS.T), _lines)),
    "xlsx": ("v1.xlsx", _save_workbook),
    "folder of npy": ("layers", _folder(_npy, "v1.npy", _lines, "labels.txt")),
    "folder of csv": ("layers", _folder(lambda path: frame().to_csv(path), "v1.csv")),
}


def save(form, folder):
    """The path of the dataset in this form, and the options that reading it needs."""
    name, write = FORMS[form]
    options = write(folder / name)
    return folder / name, options if isinstance(options, dict) else {}


def struct_array(**fields):
    array = np.empty((1, len(next(iter(fields.values())))), [(name, object) for name in fields])
    for name, values in fields.items():
        array[name] = cells(list(values))
    return array


def new_nwb(onsets, duration=1.0, **columns):
    """An NWB file in memory, with a trial at each onset."""
    from pynwb import NWBFile

    nwb = NWBFile("simulated", "1", datetime(2020, 1, 1, tzinfo=UTC))
    for name in columns:
        nwb.add_trial_column(name, name)
    for trial, onset in enumerate(onsets):
        nwb.add_trial(float(onset), onset + duration, **{name: each[trial] for name, each in columns.items()})
    return nwb


def spike_times(counts, starts, width):
    """Times that have these (trials, bins) counts, evenly spread from the very start of each bin."""
    edges = (starts[:, None] + width * np.arange(counts.shape[1])).ravel()
    counts = counts.ravel().astype(int)
    turns = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(edges, counts) + width * turns / np.repeat(counts, counts)


def save_nwb(path, nwb):
    from pynwb import NWBHDF5IO

    with NWBHDF5IO(path, "w") as file:
        file.write(nwb)
    return path
