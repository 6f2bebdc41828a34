"""The variables of a file, of a folder of files, and of a file of labels."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from manicap.errors import InputError
from manicap.files.formats import FORMATS, is_readable, scan_file
from manicap.files.guards import reading
from manicap.files.request import DEFAULT_LABELS, Request, folded, matches, natural_order
from manicap.files.variable import Variable
from manicap.wording import abridged

logger = logging.getLogger("manicap")


def scan(path: Path, request: Request, skip: list[Path]) -> list[Variable]:
    if path.is_dir():
        return _scan_folder(path, request, skip)
    variables = scan_file(path, request)
    # A lone table is known by its file, not as "Sheet1".
    tables = [variable for variable in variables if variable.columns]
    lone = tables[0] if len(tables) == 1 else None
    return [replace(each, alias=path.stem) if each is lone or not each.name else each for each in variables]


def scan_labels(path: Path, request: Request, alias: str) -> list[Variable]:
    """If the file has one evident labelling, that goes by `alias` too."""
    variables = scan_file(path, request._replace(only_labels=True))
    vectors = [each for each in variables if each.is_vector and each.name[-1:] != ("column 1",)]
    evident = [each for each in vectors if each.name and folded(each.name[-1]) in DEFAULT_LABELS] or vectors
    lone = evident[0] if len(evident) == 1 else variables[0] if len(variables) == 1 else None
    # Its rows are not the rows of any one table.
    return [
        replace(each, name=(path.stem, *each.name), alias=alias if each is lone else "", axes=())
        for each in variables
    ]


def _scan_folder(folder: Path, request: Request, skip: list[Path]) -> list[Variable]:
    with reading(folder):
        # Hidden files, and the locks that Excel leaves beside open workbooks.
        paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    paths = [path for path in paths if path.resolve() not in map(Path.resolve, skip)]
    paths.sort(key=lambda path: natural_order(path.name))
    files = [path for path in paths if _is_data(path) and not matches(path.name, request.ignore)]
    if request.sessions and not files and (folders := [path for path in paths if path.is_dir()]):
        return [
            replace(_inside(path.name, each), session=path.name, alias=each.title)
            for path in folders
            for each in _scan_folder(path, request._replace(sessions=""), skip)
        ]
    if not files:
        raise InputError(f"The folder {folder} holds no file of the kinds {', '.join(FORMATS)}.")
    if others := [repr(path.name) for path in sorted(set(paths) - set(files))]:
        logger.warning("Not read: %s.", abridged(others))
    stems = Counter(path.stem for path in files)
    variables = []
    for path in files:
        if request.is_label(path.stem) or folded(path.stem) in DEFAULT_LABELS:
            variables += scan_labels(path, request, path.stem)
            continue
        try:
            inside = scan_file(path, request)
        except InputError as error:
            error.add_note(f"If it is no layer, pass --ignore {path.name!r}.")
            raise
        name = path.stem if stems[path.stem] == 1 else path.name
        alone = sum(each.is_matrix for each in inside) == 1
        variables += [_inside(name, each, alone and each.is_matrix) for each in inside]
    return variables


def _is_data(path: Path) -> bool:
    return path.is_file() and is_readable(path) and folded(path.stem) not in ("readme", "license", "notes")


def _inside(file: str, variable: Variable, stands_for_file: bool = False) -> Variable:
    parts = tuple(_inside(file, part) for part in variable.parts)
    return replace(variable, name=(file, *variable.name), alias=file * stands_for_file, parts=parts)
