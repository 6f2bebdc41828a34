"""Giving each matrix its labels, and saying what was read and what was not."""

import logging
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from manicap.data.cells import Cells
from manicap.errors import InputError
from manicap.files.formats import is_readable
from manicap.files.labels import candidates, nearest, not_found, read_labels
from manicap.files.layers import Layer, as_layers
from manicap.files.request import DEFAULT_LABELS, Request, folded, matches
from manicap.files.variable import Variable, listed
from manicap.wording import abridged, counted

logger = logging.getLogger("manicap")


def pair(
    place: str, variables: list[Variable], request: Request, labels_place: str, apart: list[Variable]
) -> Cells:
    """The cells of `variables`. The labels are among them, unless files of labels gave those `apart`."""
    _check_patterns(place, variables, request)
    labels_place, offered = labels_place or place, apart or variables
    found = {wanted: candidates(offered, wanted) for wanted in request.labels or [None]}
    all_labels = [each for some in found.values() for each in some]
    groups = candidates([*apart, *variables], request.groups) if request.groups else []
    if request.groups and not groups:
        raise not_found(place, variables, request.groups)
    others = [each for each in variables if each not in all_labels + groups]
    matrices = [each for each in others if each.is_matrix and _is_chosen(each, request)]
    for wanted, some in found.items():
        if matrices and not some and (wanted or not any(matrix.parts for matrix in matrices)):
            raise not_found(labels_place, offered, wanted)
    if not all_labels:
        _check_unlabelled(matrices, [each for each in others if each.is_vector and _is_chosen(each, request)])
    reasons = {each: _reason(each) for each in others if each not in matrices}

    @cache
    def values(labels: Variable) -> np.ndarray:
        return read_labels(labels_place, labels, request)

    cells, read = [], []
    for wanted, some in found.items():
        chosen = {
            matrix: nearest(labels_place, some, wanted, matrix) if some else None for matrix in matrices
        }
        layers = []
        for matrix, labels in chosen.items():
            if labels and matrix.note and _lends_labels(matrix, labels, chosen):
                reasons[matrix] = matrix.note
                continue
            along = labels.axes if labels else ()
            fitted = as_layers(matrix, values(labels) if labels else None, along, request)
            if fitted and matrix.question:
                raise InputError(matrix.question)
            if not fitted:
                reasons[matrix] = _misfit(matrix, labels)
            if groups and fitted:
                own = values(nearest(place, groups, request.groups, matrix))
                fitted = [replace(each, load=partial(each.load, groups=own)) for each in fitted]
            layers += fitted
        name = _labelling(some, wanted, len(found))
        cells += [each.as_cell(name) for each in layers]
        read.append((name or "labels", layers))
    if not cells:
        held = listed(reasons, reasons.__getitem__) if reasons else "no rows or arrays of numbers"
        raise InputError(
            f"{place} has nothing to measure: it needs labels and a matrix of points, and holds {held}."
        )
    _tell(place, read, reasons)
    return Cells(cells)


def _is_chosen(variable: Variable, request: Request) -> bool:
    names = [variable.title, "/".join(variable.name), *variable.name]
    wanted = not request.layers or any(matches(name, request.layers) for name in names)
    return wanted and not any(matches(name, request.ignore) for name in names)


def _check_patterns(place: str, variables: list[Variable], request: Request) -> None:
    """A mistyped name would leave in what was meant to go, or the reverse."""
    names = {
        name for each in variables for name in (each.title, "/".join(each.name), *each.name, *each.columns)
    }
    for option in ("layers", "features", "ignore"):
        for pattern in getattr(request, option):
            if not is_readable(Path(pattern)) and not any(matches(name, (pattern,)) for name in names):
                raise InputError(f"--{option} {pattern!r} matches nothing in {place}: {listed(variables)}.")


def _check_unlabelled(matrices: list[Variable], vectors: list[Variable]) -> None:
    """A cell array needs no labels if its cells are manifolds, but they could be layers."""
    for matrix, vector in product(matrices, vectors):
        if matrix.parts and all(vector.size in part.shape for part in matrix.parts) and vector.size > 1:
            raise InputError(
                f"If the cells of {matrix.title!r} are layers and {vector.title!r} labels their points, pass "
                f"--labels {vector.title}. If each cell is a manifold, pass --ignore {vector.title}."
            )


def _lends_labels(table: Variable, labels: Variable, chosen: dict[Variable, Variable | None]) -> bool:
    """A table whose labels serve other files or sheets too lists the trials, and is no layer."""
    return labels.name[:-1] == table.name and list(chosen.values()).count(labels) > 1


def _labelling(found: list[Variable], wanted: str | None, n_labellings: int) -> str | None:
    """Its name as the file spells it; none for the usual name alone."""
    spellings = [name for each in found for name in (*each.name[-1:], each.title)]
    name = next((name for name in spellings if folded(name) == folded(wanted or "")), wanted)
    return None if name is None or (n_labellings == 1 and folded(name) in DEFAULT_LABELS) else name


def _reason(variable: Variable) -> str:
    if variable.is_matrix:
        return "as asked"
    if variable.problem:
        return f"it {variable.problem}"
    numbers = "one number" if variable.size == 1 else f"a list of {variable.size:,}, not a matrix"
    return variable.note or ("text" if variable.is_text else numbers)


def _misfit(matrix: Variable, labels: Variable | None) -> str:
    shapes = abridged((each.dimensions for each in matrix.parts or [matrix]), 3)
    if labels is None:
        return f"{shapes}, with no labels" + (" or no common number of features" if matrix.parts else "")
    hint = ": below a header, each point needs a row" if matrix.columns and matrix.axes else ""
    if labels.size - 1 in matrix.shape:
        hint = ": if the first of them is a header, such as pandas' 0, change it to 'labels'"
    return f"{shapes}, which does not fit the {labels.size:,} labels of {labels.title!r}{hint}"


def _tell(place: str, read: list[tuple[str, list[Layer]]], reasons: dict[Variable, str]) -> None:
    def width(layer: Layer) -> str:
        columns = layer.variable.columns if layer.variable.axes else ()
        shown = columns if len(columns) <= 12 else (*columns[:8], "...", *columns[-3:])
        named = f": {', '.join(shown)}" if shown else ""
        return f"{counted(layer.n_features, 'feature')}{named}{layer.layout}"

    def size(layer: Layer) -> str:
        labels = layer.labels[layer.labels != ""]
        return f"{len(labels):,} points in {len(set(labels)):,} categories"

    for name, layers in read:
        for text in dict.fromkeys(map(size, layers)):
            logger.info("%s: %s, by %r.", place, text, name)
    widths = {layer.variable: width(layer) for _, layers in read for layer in layers}
    logger.info("Layers: %s.", listed(widths, widths.__getitem__))
    if reasons:
        logger.warning("Left out: %s.", listed(reasons, reasons.__getitem__))
