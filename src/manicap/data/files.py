"""Users' files of activations or recordings, as cells that are read one at a time."""

import logging
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from manicap.data.cells import Cell, Cells, Key
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError

_HOW_TO_SAVE = "np.savez(path, labels=labels, layer1=points, ...), with a row of points for each label"

logger = logging.getLogger("manicap")


class _Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def is_vector(self) -> bool:
        """True of a single row or column too, which is how MATLAB and pandas hand over labels."""
        return sum(length > 1 for length in self.shape) <= 1


def read(path: str | Path, *, labels: str | Iterable[str] = "labels") -> Cells:
    """The layers of an .npz file, in its order. Each is read when it is needed, and nothing is unpickled.

    `labels` names the array that labels the rows, in any letter case; with several (a list, or text with
    commas), each layer is labelled in each way. Every other matrix of numbers is a layer.
    """
    path = Path(path).expanduser().absolute()
    headers = _read_headers(path)
    if isinstance(labels, str):
        labels = [labels] if labels in headers else labels.split(",")
    labellings = {name: _read_labels(path, name) for name in [_find(path, headers, each) for each in labels]}
    others = {name: header for name, header in headers.items() if name not in labellings}
    layers = [
        name for name, header in others.items() if not header.is_vector and header.dtype.kind not in "SU"
    ]
    if not layers or not labellings:
        raise InputError(
            f"{path.name} needs labels and a matrix of points: it holds {_listed(headers)}. "
            f"Save it with {_HOW_TO_SAVE}."
        )

    for name, values in labellings.items():
        logger.info("%s: %s points in %s manifolds, by %r.", path.name, len(values), len(set(values)), name)
    logger.info("Layers: %s.", _listed({name: headers[name] for name in layers}))
    if skipped := {name: header for name, header in others.items() if name not in layers}:
        logger.warning(
            "Not measured, as they are no matrices of numbers: %s. To label by one, name it with --labels.",
            _listed(skipped),
        )
    unnamed = [name.casefold() for name in labellings] == ["labels"]
    return Cells(
        Cell(
            Key(None if unnamed else name, layer),
            partial(_read_layer, path, layer, values),
            math.prod(headers[layer].shape) * headers[layer].dtype.itemsize,
        )
        for name, values in labellings.items()
        for layer in layers
    )


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(
            f"{path.name} is damaged or is not an .npz file ({error}). Save it with {_HOW_TO_SAVE}."
        ) from error


def _read_headers(path: Path) -> dict[str, _Header]:
    """The shape and type of each array, without its values."""
    headers = {}
    with _opened(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    old = npy.read_magic(file) == (1, 0)
                    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
                headers[member.removesuffix(".npy")] = _Header(shape, dtype)
    if not headers:
        raise InputError(f"{path.name} holds no NumPy arrays. Save it with {_HOW_TO_SAVE}.")
    return headers


def _read_array(path: Path, name: str, convert: str) -> np.ndarray:
    with _opened(path) as archive, archive.open(f"{name}.npy") as file:
        try:
            return npy.read_array(file, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError(
                f"{name!r} in {path.name} holds Python objects, and loading those could run code. "
                f"Save it as np.array(values, dtype={convert})."
            ) from None


def _find(path: Path, headers: dict[str, _Header], wanted: str) -> str:
    wanted = wanted if wanted in headers else wanted.strip()
    matches = [wanted] if wanted in headers else [n for n in headers if n.casefold() == wanted.casefold()]
    if len(matches) > 1:
        raise InputError(
            f"{wanted!r} could be any of {matches} in {path.name}. Name one exactly with --labels."
        )
    if not matches:
        vectors = {name: header for name, header in headers.items() if header.is_vector and header.shape}
        advice = (
            f"Name the labels with --labels; they might be {_listed(vectors)}"
            if vectors
            else f"It holds {_listed(headers)}. Save it with {_HOW_TO_SAVE}"
        )
        raise InputError(f"{path.name} has no array called {wanted!r}. {advice}.")
    return matches[0]


def _read_labels(path: Path, name: str) -> np.ndarray:
    """One label a point, checked now, since no layer could be measured with bad ones."""
    values = _read_array(path, name, "str")
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="backslashreplace")
    try:
        return Manifolds(np.zeros((max(values.size, 1), 1)), values if values.ndim else values.item()).labels
    except InputError as error:
        raise InputError(f"{name!r} in {path.name} cannot serve as labels. {error}") from error


def _read_layer(path: Path, name: str, labels: np.ndarray) -> Manifolds:
    manifolds = Manifolds(_read_array(path, name, "float"), labels)
    if _is_one_hot(manifolds.points[:8]) and _is_one_hot(manifolds.points):
        logger.warning("%r is measured as a layer, but it looks like one-hot labels.", name)
    return manifolds


def _is_one_hot(points: np.ndarray) -> bool:
    return bool((np.count_nonzero(points, axis=1) == 1).all() and (points.max(axis=1) == 1).all())


def _listed(headers: dict[str, _Header], most: int = 30) -> str:
    """Names, with each run of equal shapes given once."""
    runs = groupby(list(headers)[:most], lambda name: " × ".join(map(str, headers[name].shape)) or "1")
    text = "; ".join(f"{', '.join(map(repr, names))} ({shape})" for shape, names in runs)
    return text + (f" and {len(headers) - most:,} more" if len(headers) > most else "")
