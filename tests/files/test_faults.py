"""Damaged, oversized and untrustworthy files."""

import io
import struct
import tracemalloc
import zipfile

import h5py
import numpy as np
import openpyxl
import pytest
from support.files import CODES, FORMS, LABELS, POINTS, cells, frame, save, save_hdf5, save_mat
from support.fuzzing import FILE_FORMS, outcomes

from manicap import InputError, read

BINARY_FORMS = [form for form in FILE_FORMS if not FORMS[form][0].endswith(("sv", "txt"))]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def refuses_without_allocating(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            dict(read(path))
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", BINARY_FORMS)
def test_a_file_that_is_cut_short_or_empty_says_so(form, tmp_path):
    path, options = save(form, tmp_path)
    content = path.read_bytes()
    for length in (len(content) - 9, len(content) // 2, 20, 0):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=f"{path.name} is {'damaged, cut short' if length else 'empty'}"):
            read(path, **options)


@pytest.mark.parametrize("form", FILE_FORMS)
def test_damaged_files_are_read_or_refused(form, tmp_path):
    assert outcomes(form, tmp_path, range(12)).total() == 12


def test_other_files_are_explained(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "data.pkl").write_bytes(b"x")
    (tmp_path / "western.csv").write_text(frame(note="thé").to_csv(), "cp1252")
    causes = {
        "empty": "holds no file",
        "data.pkl": "no format",
        "western.csv": "UTF-8",
        "no.npz": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_a_layer_is_read_only_when_asked_for_and_fails_alone(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, labels=LABELS, damaged=np.full((12, 4000), 7, np.uint8), x=POINTS)
    path.write_bytes(path.read_bytes().replace(b"\7\7PK", b"\7\6PK"))
    layers = read(path)
    assert layers["x"].n_features == 9
    with pytest.raises(InputError, match="checksum"):
        layers["damaged"]


def test_numpy_objects_are_never_unpickled(tmp_path):
    for arrays in ({"labels": [Trap()] * 12, "x": POINTS}, {"labels": LABELS, "x": np.full((12, 2), Trap())}):
        np.savez(tmp_path / "data.npz", **arrays)
        with pytest.raises(InputError, match="Python objects"):
            read(tmp_path / "data.npz")


def test_torch_objects_are_never_unpickled(tmp_path, monkeypatch):
    import torch

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save({"x": torch.tensor(POINTS), "labels": Trap()}, tmp_path / "data.pt")
    with pytest.raises(InputError, match="could run code"):
        read(tmp_path / "data.pt")


@pytest.mark.parametrize("version", ["hdf5", "7.3"])
def test_hdf5_does_not_reach_into_other_files(tmp_path, caplog, version):
    path, other, raw = (
        tmp_path / ("a.mat" if version == "7.3" else "a.h5"),
        tmp_path / "b.h5",
        tmp_path / "raw",
    )
    save_hdf5(other, {"x": POINTS})
    POINTS.tofile(raw)
    arrays = {"labels": CODES, "own": POINTS}
    save_mat(path, arrays, version) if version == "7.3" else save_hdf5(path, arrays)
    with h5py.File(path, "a") as file:
        file["link"], file["soft"] = h5py.ExternalLink(other, "/"), h5py.SoftLink("/link/x")
        file.create_dataset("stored", POINTS.shape, float, external=[(raw, 0, POINTS.nbytes)])
        layout = h5py.VirtualLayout(POINTS.shape, float)
        layout[:] = h5py.VirtualSource(other, "x", POINTS.shape)
        file.create_virtual_dataset("virtual", layout)
        file["loop"] = file["/"]
    assert list(read(path)) == ["own"]
    assert all(repr(name) in caplog.text for name in ("link", "soft", "stored", "virtual"))


@pytest.mark.parametrize("options", [{}, {"chunks": (1, 1024)}])
def test_hdf5_that_was_never_filled_is_not_read_as_zeros(tmp_path, options):
    save_hdf5(tmp_path / "a.h5", {"labels": CODES})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file.create_dataset("x", (12, 2**30), float, **options)
    refuses_without_allocating(tmp_path / "a.h5", "more values than were ever written")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_numpy_header_cannot_claim_more_than_the_file(tmp_path, compression):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (12, 2**26)}
    )
    np.savez(tmp_path / "a.npz", labels=LABELS)
    with zipfile.ZipFile(tmp_path / "a.npz", "a", compression) as archive:
        archive.writestr("x.npy", header.getvalue() + POINTS.tobytes())
    refuses_without_allocating(tmp_path / "a.npz", "claims 6,442,450,944 bytes")


@pytest.mark.parametrize("value", [POINTS, cells([POINTS, POINTS])])
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ((12, 9), (12, 2**26), "claims"),
        ((9, 864), (9, 2**31), "claims"),
        ((9, 864), (99, 864), "header says"),
    ],
)
def test_matlab_tags_are_checked_before_scipy_trusts_them(tmp_path, value, old, new, cause):
    path = tmp_path / "a.mat"
    save_mat(path, {"labels": CODES, "x": value}, "6")
    path.write_bytes(path.read_bytes().replace(struct.pack("<II", *old), struct.pack("<II", *new)))
    refuses_without_allocating(path, cause)


def test_a_sparse_matrix_with_wild_indices_is_refused(tmp_path):
    path, _ = save("mat, sparse and char", tmp_path)
    path.write_bytes(path.read_bytes().replace(struct.pack("<ii", 96, 108), struct.pack("<ii", 2**30, 0)))
    refuses_without_allocating(path, "out of order")


def test_a_broken_heap_of_text_does_not_hang(tmp_path):
    path, _ = save("hdf5", tmp_path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<H6xQ", content, content.index(b"GCOL") + 16, 0, 0)
    path.write_bytes(content)
    refuses_without_allocating(path, "heap")


def test_a_tensor_cannot_claim_more_than_the_limit(tmp_path):
    import torch

    torch.save({"x": torch.ones(12, 1).expand(12, 2**32), "labels": LABELS.tolist()}, tmp_path / "a.pt")
    refuses_without_allocating(tmp_path / "a.pt", "192 GiB.*limit.*16 GiB")


def test_a_stray_cell_in_a_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD5000"] = "labels", 1
    book.save(tmp_path / "a.xlsx")
    refuses_without_allocating(tmp_path / "a.xlsx", "over 50,000,000 cells")


@pytest.mark.parametrize(
    "form", ["compressed npz", "compressed hdf5", "parquet", "parquet of lists", "xlsx", "csv"]
)
def test_every_format_that_unpacks_has_the_limit(form, tmp_path, monkeypatch):
    monkeypatch.setattr("manicap.files.guards.MAX_BYTES", POINTS.nbytes - 1)
    with pytest.raises(InputError, match="the limit"):
        dict(read(save(form, tmp_path)[0]))


@pytest.mark.parametrize("options", [{}, {"chunks": (12, 9)}, {"fillvalue": -1}])
def test_hdf5_that_was_partly_filled_is_not_read_as_zeros(tmp_path, options):
    save_hdf5(tmp_path / "a.h5", {"labels": CODES, "sparse": np.eye(12, 9, dtype=int) * 3})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file.create_dataset("x", POINTS.shape, float, **options)[:10] = POINTS[:10]
    with pytest.raises(InputError, match="never written, in row 10, 11"):
        read(tmp_path / "a.h5")["x"]
    assert read(tmp_path / "a.h5", missing="drop-rows")["x"].n_points == 10
    assert read(tmp_path / "a.h5")["sparse"].n_points == 12
