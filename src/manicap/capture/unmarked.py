"""Notice padding that nothing marks: runs of a filler, of unequal length, at one end of the inputs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from manicap.capture.records import Field, Record
from manicap.errors import InputError
from manicap.tensors import to_host

# Sparse data, and images on a black ground, have blank steps elsewhere too.
_LEAST_SHARE_OF_BLANK_STEPS = 0.8


@dataclass
class _Runs:
    """The runs of one filler at one end of one axis, over all inputs so far."""

    shortest: float = np.inf
    longest: int = 0
    n_steps: int = 0
    n_blank_anywhere: int = 0
    example: Record | None = None  # the input with the longest run

    def look_like_padding(self, least_share: float) -> bool:
        unequal = self.longest > max(1, self.shortest)
        return unequal and self.n_steps >= least_share * self.n_blank_anywhere


class UnmarkedPadding:
    """Watches one field. Tokens may be padded with any of `fillers`, and other values with 0."""

    def __init__(self, field: Field, fillers: Collection[int]) -> None:
        self._field, self._fillers = field, fillers
        self._runs: dict[tuple[int, int, str], _Runs] = {}
        self._some_without: set[int] = set()  # the fillers that a whole batch has lacked

    def note(self, inputs: Sequence[Record]) -> None:
        """Count the blank steps of inputs of one shape."""
        if not inputs:
            return
        batch = torch.stack([one[self._field] for one in inputs])
        for filler in (0,) if batch.is_floating_point() or batch.ndim > 2 else self._fillers:
            if not (filled := batch == filler).any():
                self._some_without.add(filler)
                continue
            steps = [filled.movedim(axis, 1) for axis in range(1, batch.ndim)]
            blanks = [to_host(each.flatten(2).all(2) if each.ndim > 2 else each) for each in steps]
            # An image with a blank border on all four sides lies on a black ground, however far off centre.
            framed = np.sum([blank[:, 0] & blank[:, -1] for blank in blanks], axis=0) >= 2
            for axis, blank in enumerate(blanks):
                for end, ordered in {"start": blank, "end": blank[:, ::-1]}.items():
                    runs = self._runs.setdefault((filler, axis, end), _Runs())
                    lengths = ordered.argmin(1) * ~framed  # 0 too for an input that is blank throughout
                    if lengths.max() > runs.longest:
                        runs.longest, runs.example = int(lengths.max()), inputs[lengths.argmax()]
                    runs.shortest = min(runs.shortest, lengths.min())
                    runs.n_steps += int(lengths.sum())
                    runs.n_blank_anywhere += int(blank[~blank.all(1)].sum())

    def check(self, takes_fewer_steps: Callable[[Record, Field, int], bool], *, early: bool = False) -> None:
        """Ask about such runs. If the model cannot do without them, they are part of its input.

        The first inputs may all be of one class, so an `early` check asks only if no other step is blank.
        """
        least_share = 1 if early else _LEAST_SHARE_OF_BLANK_STEPS
        for (filler, axis, end), runs in self._runs.items():
            if filler in self._some_without:
                runs.shortest = 0
            example = runs.example if runs.look_like_padding(least_share) else None
            if example and takes_fewer_steps(example, self._field, axis):
                what = "exact zeros" if filler == 0 else f"the token {filler}"
                where = f" of {self._field!r}" if isinstance(self._field, str) else ""
                raise InputError(
                    f"The inputs look padded: runs of {what}, {runs.shortest:.0f} to {runs.longest} steps "
                    f"long, lie at the {end} of axis {axis + 1}{where}. Padding changes the activations. "
                    "Pass a mask or lengths=, or the inputs unpadded in a list. If these runs are data, pass "
                    "lengths=False."
                )
