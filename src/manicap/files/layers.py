"""A variable and its labels as a recording: one array, and the axis that its points lie along."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from manicap.errors import InputError
from manicap.files.recordings.time import TimeAxis
from manicap.files.request import Request
from manicap.files.variable import Variable


@dataclass(frozen=True, eq=False)
class Recording:
    """One layer of one session, under one labelling.

    Attributes:
        labels, groups: text for each point of the variable, or "" where it has none.
        axes: the axes that the points could lie along. Once `time` is set, only the first counts.
        layout: how it was read, in words.
        rows: the points that belong to the session, if not all do.
    """

    variable: Variable
    labels: np.ndarray
    axes: tuple[int, ...] = (0,)
    layout: str = ""
    labelling: str | None = None
    groups: np.ndarray | None = None
    rows: np.ndarray | None = None
    time: TimeAxis | None = None

    @property
    def feature_shape(self) -> list[int]:
        others = (self.axes[0], self.time and self.time.axis)
        return [length for axis, length in enumerate(self.variable.shape) if axis not in others]

    @property
    def own_rows(self) -> np.ndarray:
        return np.arange(len(self.labels)) if self.rows is None else self.rows


def as_recordings(
    variable: Variable, labels: np.ndarray | None, along: tuple[str, ...], request: Request
) -> list[Recording]:
    """None if the labels do not fit. `along` names the labels' axis, where the format does."""
    if variable.parts:
        return _from_cell_array(variable, labels, request)
    if labels is None or not variable.size:
        return []
    axes = [axis for axis, length in enumerate(variable.shape) if length == len(labels)]
    if variable.axes and (along or variable.columns):
        axes = [axis for axis in axes if variable.axes[axis] in (along or variable.axes[:1])]
    elif request.point_axis is not None:
        axes = [axis for axis in axes if request.point_axis in (axis, axis - len(variable.shape))]
    is_stack = sum(length > 1 for length in variable.shape) > 2 and len(set(labels)) == len(labels)
    if axes and is_stack and request.point_axis is None:
        raise InputError(
            f"{variable.subject} is {variable.dimensions} and no label is repeated, so each manifold would "
            "be one point. If another axis runs over a category's trials, reshape it to a row and a label "
            f"for each trial. Otherwise pass --point-axis {axes[0]}."
        )
    return [Recording(variable, labels, tuple(axes))] if axes else []


def _from_cell_array(variable: Variable, labels: np.ndarray | None, request: Request) -> list[Recording]:
    """A layer in each cell if the labels fit each. Otherwise a manifold in each, as the authors keep them."""
    parts = variable.parts
    if labels is not None and len(labels) != len(parts):
        layers = [layer for part in parts for layer in as_recordings(part, labels, (), request)]
        if len(layers) == len(parts):
            return layers
    if any(part.parts for part in parts):
        return []
    # Manifolds have a name each. Labels that repeat are those of trials.
    if labels is not None and len(set(labels)) < len(labels) == len(parts) and request.point_axis is None:
        return [_from_trials(variable, labels, request)]
    if any(len(part.shape) != 2 for part in parts):
        return []
    for axis in (1, 0) if request.point_axis is None else (request.point_axis % 2,):
        widths, sizes = {part.shape[1 - axis] for part in parts}, [part.shape[axis] for part in parts]
        names = np.array([str(n + 1) for n in range(len(parts))], object) if labels is None else labels
        each = np.repeat(names, sizes) if len(names) == len(parts) else names
        if len(widths) == 1 and len(each) == sum(sizes):
            load = partial(_concatenated, variable.load, axis)
            joined = replace(variable, shape=(len(each), widths.pop()), load=load, parts=())
            layout = f"from {len(parts)} cells with a {'column' if axis else 'row'} for each point"
            return [Recording(joined, each, layout=layout)]
    return []


def _from_trials(variable: Variable, labels: np.ndarray, request: Request) -> Recording:
    shapes = [(len(labels), *part.shape) for part in variable.parts]
    shape = tuple(map(min, zip(*shapes, strict=False)))
    uneven = {
        axis for each in shapes for axis, length in enumerate(each) if shape[axis : axis + 1] != (length,)
    }
    if uneven - ({request.time_axis % len(shape)} if request.time_axis else set()):
        raise InputError(
            f"The cells of {variable.subject} have a label each, as trials do, but differ in shape. If they "
            f"differ in duration, --time {max(uneven)} cuts them to the shortest. If each cell holds several "
            "points, say along which axis with --point-axis; 1 means a column for each point. If they are no "
            f"responses, pass --ignore {variable.name[-1]}."
        )
    stacked = replace(variable, shape=shape, load=partial(_stacked, variable.load, shape[1:]), parts=())
    return Recording(stacked, labels, layout="a cell for each point" + ", cut to the shortest" * bool(uneven))


def _concatenated(load: Callable[[], Any], axis: int) -> np.ndarray:
    return np.concatenate([np.moveaxis(cell, axis, 0) for cell in load()])


def _stacked(load: Callable[[], Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.stack([cell[tuple(map(slice, shape))] for cell in load()])
