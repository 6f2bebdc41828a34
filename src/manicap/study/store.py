"""Finished measurements on disk, filed under the content that was measured, so that none can go stale."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from manicap.data.manifolds import Manifolds
from manicap.disk import write_atomically
from manicap.parallel import split
from manicap.study.folder import FINISHED_CELLS
from manicap.study.versions import FORMAT_VERSION, current_versions
from manicap.tensors import to_host

_BLOCK_BYTES = 2**24


class Record:
    """The finished measurements of one set of manifolds. Without a folder, they last as long as it does."""

    def __init__(self, folder: Path | None, digest: str | None) -> None:
        self.path = folder and folder / FINISHED_CELLS / f"{digest}.json"
        self.finished: dict[str, Any] = self._read()
        self._unsaved = False

    def add(self, name: str, measurement: Any) -> None:
        self.finished[name], self._unsaved = measurement, True

    def save(self) -> None:
        if self.path and self._unsaved:
            self.path.parent.mkdir(exist_ok=True)
            # Two layers can hold the same values, and another thread may be at work on the other.
            content = {"format_version": FORMAT_VERSION, "finished": self._read() | self.finished}
            write_atomically(self.path, json.dumps(content))
            self._unsaved = False

    def _read(self) -> dict[str, Any]:
        try:
            return json.loads(self.path.read_bytes())["finished"] if self.path else {}
        except (FileNotFoundError, ValueError):  # a power cut can leave a file short: measure again
            return {}


def fingerprint(manifolds: Manifolds) -> str:
    """A digest of every value, label and group, and of the software that measures them."""
    points = manifolds.points
    about = [
        FORMAT_VERSION,
        current_versions(),
        str(points.dtype).removeprefix("torch."),
        [*points.shape],
        manifolds.n_features,
        manifolds.sampled,
    ]
    digest = hashlib.sha256(ascii([*about, manifolds.names]).encode())
    digest.update(manifolds.codes.astype("<i8").data)
    digest.update(b"" if manifolds.groups is None else manifolds.groups.astype("<i8").data)
    for rows in split(len(points), _BLOCK_BYTES // points[0].nbytes):
        digest.update(np.ascontiguousarray(to_host(points[rows])).data)
    return digest.hexdigest()[:32]
