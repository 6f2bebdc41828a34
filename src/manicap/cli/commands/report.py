"""manicap report: one report from saved results."""

import logging
import shutil
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from manicap.cli.output import found, write
from manicap.errors import InputError


class FigureFormat(StrEnum):
    pdf = "pdf"
    svg = "svg"
    png = "png"


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="Folders that --out wrote. Each names its run.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="An .html file, or a folder for report.html. "
            "By default FOLDER/report.html, or comparison.html here for several."
        ),
    ] = None,
    figures: Annotated[
        FigureFormat | None, typer.Option(help="Also save figures for a paper beside it, in this format.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The report's heading.")] = None,
) -> None:
    """Write one report from saved results, comparing them if there are several."""
    from manicap.report import save_figures, write_report
    from manicap.study.folder import MANIFEST, claimed, named
    from manicap.study.results import Results

    paths = [named(folder).resolve() for folder in folders]
    in_place = out is None and len(paths) == 1
    # A run at work in the folder would end up with the report of the results before its own.
    with claimed(paths[0]) if in_place and (paths[0] / MANIFEST).exists() else nullcontext():
        runs = dict(zip(_names(paths), map(Results.load, folders), strict=True))
        page = write_report(runs, paths[0] if in_place else out or "comparison.html", title=title)
    written = save_figures(runs, page.with_suffix(""), format=figures) if figures else []
    write(found(runs, shutil.get_terminal_size((100, 24)).columns) + "\n", sys.stdout)
    for path in [page, *written]:
        logging.getLogger("manicap").info("Wrote %s", path)


def _names(paths: list[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    for length in range(1, max(len(path.parts) for path in paths) + 1):
        names = [str(Path(*path.parts[-length:])) for path in paths]
        if len(set(names)) == len(names):
            return names
    twice = next(path for path in paths if paths.count(path) > 1)
    raise InputError(f"{twice} is named twice. Name each folder once.")
