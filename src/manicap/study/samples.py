"""A cell that has been loaded: its samples, and what identifies each of them."""

from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from manicap.data.cells import Cell
from manicap.data.manifolds import Manifolds
from manicap.data.sampling import Sample, Sampler
from manicap.disk import Stamp
from manicap.study.plan import Plan
from manicap.study.store import fingerprint
from manicap.study.tables import SHAPE, Row

_COPIED_BYTES = 2**28


class Identity(NamedTuple):
    """What the books must know of a sample. Without a folder to resume from, they need no `digest`."""

    shape: Row
    extreme_sizes: tuple[int, int]  # of its smallest and its largest manifold
    shares: dict[str, float]
    sampled: tuple[str, ...]
    digest: str | None


class Listing(NamedTuple):
    """A cell's samples, and what the user should hear about them."""

    identities: list[Identity]
    notices: list[str]


class LoadedCell:
    """The samples of a cell in this process, drawn when they are asked for."""

    def __init__(self, cell: Cell, plan: Plan) -> None:
        self._plan, self.stamps = plan, cell.stamps
        try:
            self.manifolds = self._detached(cell.load())
        finally:  # a file that changed is the better explanation of whatever else went wrong
            self._check_unchanged()
        self._sampler = Sampler(self.manifolds, plan.sampling)
        self._last: tuple[int, Sample] | None = None

    def _check_unchanged(self) -> None:
        """Raise if a file that the cell comes from has been saved again."""
        for stamp in self.stamps:
            stamp.check()

    def sample(self, repeat: int) -> Sample:
        if self._last is None or self._last[0] != repeat:
            self._last = repeat, self._sampler.draw(self._plan.seed(repeat))
        return self._last[1]

    def listing(self, *, digests: bool) -> Listing:
        plan, whole, listing = self._plan, self.manifolds, Listing([], [])
        if n_small := int((whole.sizes < (plan.sampling.n_points or 1)).sum()):
            listing.notices.append(
                f"Left out {n_small} of the {whole.n_manifolds} manifolds, for having fewer than "
                f"{plan.sampling.n_points} points."
            )
        n_eligible = whole.sizes[whole.sizes >= (plan.sampling.n_points or 1)].sum()
        for repeat in range(plan.n_repeats):
            sample = self.sample(repeat)
            part = sample.manifolds
            digest = fingerprint(part) if digests else None
            extremes = int(part.sizes.min()), int(part.sizes.max())
            listing.identities.append(Identity(_shape(part), extremes, sample.shares, sample.sampled, digest))
            is_whole = (part.n_points, part.n_features) == (n_eligible, whole.n_features)
            if plan.n_repeats > 1 and is_whole and not is_redrawn(whole):
                if not plan.match:
                    listing.notices.append(
                        f"A sample takes all {part.n_points:,} points, so there is nothing to resample: "
                        "they were measured once."
                    )
                break
        return listing

    @property
    def kind(self) -> Hashable:
        """What the cells of a stack have in common. As text, the labels 1, 1.0 and True differ."""
        whole = self.manifolds
        labelling = ascii(whole.names), whole.codes.tobytes(), whole.groups is None or whole.groups.tobytes()
        return labelling, whole.sampled, whole.n_features, whole.points.shape, whole.points.dtype

    def _detached(self, manifolds: Manifolds) -> Manifolds:
        """Points that are mapped from a file, in memory if they are few.

        Saving the file again empties it for a moment, and reading a map then ends the whole process.
        """
        array = manifolds.points
        while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            array = array.base
        if not (isinstance(array, np.memmap) and array.filename and Path(array.filename).exists()):
            return manifolds
        self.stamps += (Stamp.of(Path(array.filename)),)
        return manifolds.in_memory() if manifolds.points.nbytes <= _COPIED_BYTES else manifolds


def is_redrawn(manifolds: Manifolds) -> bool:
    """Whether each repeat gets other data, as with a pseudo-population."""
    return type(manifolds).redrawn is not Manifolds.redrawn


def _shape(part: Manifolds) -> Row:
    shape = {name: getattr(part, name) for name in SHAPE}
    if part.groups is not None:
        shape["n_groups"] = int(part.groups.max()) + 1
    return shape | {"lower_bound": 2 * part.n_manifolds / int(part.distinct_sizes.sum())}
