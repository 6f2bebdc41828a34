"""A variable and its labels as a layer: which axis the points lie along, and how to load them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from manicap.data.cells import Cell, Key
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.files.cleaning import clean_manifolds
from manicap.files.request import Request
from manicap.files.variable import Variable


@dataclass(frozen=True)
class Layer:
    variable: Variable
    labels: np.ndarray
    n_features: int
    layout: str  # how it was read, in words
    load: Callable[..., Manifolds]

    def as_cell(self, labelling: str | None) -> Cell:
        # Tables and xarray's objects, which alone name their axes, may already be in memory.
        is_in_file = not self.variable.axes
        return Cell(Key(labelling, self.variable.title), self.load, self.variable.n_bytes, is_in_file)


def as_layers(
    variable: Variable, labels: np.ndarray | None, along: tuple[str, ...], request: Request
) -> list[Layer]:
    """No layer if the labels do not fit. `along` names the labels' axis, where the format does."""
    if variable.parts:
        return _from_cell_array(variable, labels, request)
    if labels is None or (axis := _point_axis(variable, len(labels), along, request)) is None:
        return []
    is_stack = sum(length > 1 for length in variable.shape) > 2 and len(set(labels)) == len(labels)
    if is_stack and request.point_axis is None:
        raise InputError(
            f"{variable.title!r} is {variable.dimensions} and no label is repeated, so each manifold would "
            "be one point. If another axis runs over a category's trials, reshape it to a row and a label "
            f"for each trial. Otherwise pass --point-axis {axis}."
        )
    load = partial(_load_matrix, variable.title, variable.load, variable.shape, axis, labels, request)
    layout = f", with the points along axis {axis}" if axis else ""
    return [Layer(variable, labels, variable.size // len(labels), layout, load)]


def _point_axis(variable: Variable, n_labels: int, along: tuple[str, ...], request: Request) -> int | None:
    axes = [axis for axis, length in enumerate(variable.shape) if length == n_labels]
    if variable.axes and (along or variable.columns):
        axes = [axis for axis in axes if variable.axes[axis] in (along or variable.axes[:1])]
    elif request.point_axis is not None:
        axes = [axis for axis in axes if request.point_axis in (axis, axis - len(variable.shape))]
    if len(axes) > 1:
        raise InputError(
            f"{variable.title!r} is {variable.dimensions} and there are {n_labels} "
            f"labels, so the points could lie along axis {' or '.join(map(str, axes))}. Say which "
            "with --point-axis; 0 means a row for each point."
        )
    return axes[0] if axes and variable.size else None


def _from_cell_array(variable: Variable, labels: np.ndarray | None, request: Request) -> list[Layer]:
    """A layer in each cell if the labels fit each. Otherwise a manifold in each, as the authors keep them."""
    parts = variable.parts
    if labels is not None and len(labels) != len(parts):
        layers = [layer for part in parts for layer in as_layers(part, labels, (), request)]
        if len(layers) == len(parts):
            return layers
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
            load = partial(_load_cells, variable.title, variable.load, axis, each, request)
            layout = f", from {len(parts)} cells with a {'column' if axis else 'row'} for each point"
            return [Layer(variable, each, widths.pop(), layout, load)]
    return []


def _from_trials(variable: Variable, labels: np.ndarray, request: Request) -> Layer:
    if len({part.shape for part in variable.parts}) > 1:
        raise InputError(
            f"The cells of {variable.title!r} have a label each, as trials do, but differ in shape. Crop or "
            "average them to one shape. If each cell holds several points, say along which axis with "
            "--point-axis; 1 means a column for each point."
        )
    load = partial(_load_cells, variable.title, variable.load, None, labels, request)
    return Layer(variable, labels, variable.parts[0].size, ", with a cell for each point", load)


def _load_matrix(
    title: str,
    load: Callable[[], Any],
    shape: tuple[int, ...],
    axis: int,
    labels: np.ndarray,
    request: Request,
    groups: np.ndarray | None = None,
) -> Manifolds:
    values = load()
    if values.ndim != len(shape) or values.shape[axis] != len(labels):
        raise InputError(f"{title!r} has changed since its file was opened. Read it again.")
    if hasattr(values, "columns") and axis == 0:
        return clean_manifolds(
            title, values.to_numpy(), labels, request, groups, (values.index, values.columns)
        )
    return clean_manifolds(title, np.moveaxis(np.asarray(values), axis, 0), labels, request, groups)


def _load_cells(
    title: str,
    load: Callable[[], Any],
    axis: int | None,
    labels: np.ndarray,
    request: Request,
    groups: np.ndarray | None = None,
) -> Manifolds:
    """The points lie along `axis` of each cell, or with None are the cells."""
    blocks = [cell[None] if axis is None else np.moveaxis(cell, axis, 0) for cell in load()]
    return clean_manifolds(title, np.concatenate(blocks), labels, request, groups)
