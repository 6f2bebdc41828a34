"""The outcome of a study: its tables and settings, and how they are shown, saved and loaded."""

import importlib
import json
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import pandas as pd

import manicap
from manicap.errors import InputError
from manicap.study import folder as files
from manicap.study import tables
from manicap.study.summary import summarize

FORMAT_VERSION = 1


class Results:
    """What `analyze` measured. Each table may be given as a DataFrame or as a list of dicts.

    Attributes:
        per_manifold: the mean-field capacity, radius and dimension of each manifold of each cell.
        curves: the fraction of separable dichotomies at each dimension that empirical capacity tried.
        settings: the options of the study, and what its caller added.
        versions: of manicap, Python and the numerical libraries.
    """

    def __init__(
        self,
        table: tables.Rows,
        *,
        per_manifold: tables.Rows = (),
        curves: tables.Rows = (),
        settings: Mapping[str, Any] | None = None,
        versions: Mapping[str, str] | None = None,
    ) -> None:
        self._table = tables.to_frame(table, (*tables.KEYS, *tables.SHAPE))
        if "error" not in self._table:
            self._table["error"] = None
        self.per_manifold = tables.to_frame(per_manifold, tables.PER_MANIFOLD)
        self.curves = tables.to_frame(curves, tables.CURVES)
        self.settings = plain_settings(settings or {})
        self.versions = dict(versions or current_versions())

    def to_pandas(self) -> pd.DataFrame:
        """The table: a row for each cell, and one for its control."""
        return self._table.copy()

    def to_csv(self) -> str:
        """The table as results.csv holds it."""
        return tables.to_csv(self._table)

    def to_json(self) -> str:
        """The table as a list of rows, with null for what is missing."""
        return tables.to_json(self._table)

    def summary(self, *, width: int = 100) -> str:
        """The main columns as text, at most `width` characters wide unless the names are too long."""
        return summarize(tables.to_rows(self._table), self.settings.get("step_unit"), width)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A matplotlib figure. See `manicap.report.plot`."""
        return _report().plot(self, kind, **options)

    def report(self, path: str | Path) -> Path:
        """Write the report: one HTML file that works offline."""
        return _report().write_report(self, path)

    def save(self, folder: str | Path) -> None:
        """Write the tables and the report. Other results in `folder` move to its subfolder earlier/."""
        with files.claimed(folder) as path:
            write(self, path)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The results saved in `folder`, exactly as they were."""
        path = files.named(folder) / files.MANIFEST
        if not path.is_file():
            if path.with_name(files.FINISHED_CELLS).is_dir():
                raise InputError(f"The run in {folder} has not finished. Start it again and it will resume.")
            raise InputError(f"There is no {path}. Name a folder that --out or Results.save wrote.")
        try:
            saved = json.loads(path.read_bytes())
            if (found := saved["format_version"]) <= FORMAT_VERSION:
                frames = {
                    name: pd.DataFrame(saved[name], dtype=object)
                    for name in ("table", "per_manifold", "curves")
                }
                return cls(**frames, settings=saved["settings"], versions=saved["versions"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged or cut short. Run the study again to rewrite it: "
                f"what {files.FINISHED_CELLS} holds is not measured twice."
            ) from error
        raise InputError(
            f"{path} has format {found}, and this manicap reads up to {FORMAT_VERSION}. Upgrade."
        )

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return _report().summary_html(self)


def write(results: Results, folder: Path) -> None:
    """Save in a folder that is already claimed."""
    write_tables(results, folder)
    results.report(folder / files.REPORT)


def write_tables(results: Results, folder: Path) -> None:
    """Everything but the report, which can be made again from these."""
    frames = {"table": results.to_pandas(), "per_manifold": results.per_manifold, "curves": results.curves}
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": results.versions,
        "settings": plain_settings(results.settings),
        **{name: tables.to_columns(frame) for name, frame in frames.items()},
    }
    texts = {files.MANIFEST: json.dumps(manifest) + "\n", files.TABLE: results.to_csv()}
    for name, frame in {files.PER_MANIFOLD: results.per_manifold, files.CURVES: results.curves}.items():
        if len(frame):
            texts[name] = tables.to_csv(frame)
    files.write_results(folder, texts)


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as they will be after saving and loading: paths as text, arrays and tuples as lists."""

    def convert(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.loads(json.dumps(dict(settings), default=convert))


@cache
def current_versions() -> dict[str, str]:
    """The software that results depend on."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba")}
    return {"manicap": manicap.__version__, "python": platform.python_version(), **libraries}


def _report() -> ModuleType:
    # The one import from a layer above. It is late, so a study alone loads no plotting library.
    return importlib.import_module("manicap.report")
