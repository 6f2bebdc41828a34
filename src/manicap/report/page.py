"""The report as one HTML file that works offline, and its short form for notebooks."""

from dataclasses import is_dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

import manicap
from manicap.disk import write_atomically
from manicap.report import tables
from manicap.report.chart import BAR_WIDTH, STAND_IN, VIRIDIS, Chart
from manicap.report.figures import build, default_kind, fitting_kinds, main_measures, measured
from manicap.report.groups import CELL_KEYS, Group, Runs, gather, named_runs
from manicap.report.sentences import describe, findings
from manicap.report.wording import listed
from manicap.study.folder import REPORT
from manicap.study.results import Results

_HEADINGS = {
    "layers": "By layer",
    "heatmap": "Layers and time",
    "steps": "Over time",
    "epochs": "Over training",
    "theory": "Theory against measurement",
}


class _Section(NamedTuple):
    id: str
    heading: str
    charts: list[Chart]


def write_report(runs: Runs, path: str | Path, *, title: str | None = None) -> Path:
    """Write the report of one run, or of a dict of runs by name. A `path` without .html is a folder."""
    named, groups = named_runs(runs), gather(runs)
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        path /= REPORT
    sections = _sections(groups)
    page = _template("page.html").render(
        title=title or _title(named),
        scope=_scope(groups),
        findings=describe(groups),
        sections=sections,
        repeats=max(group.repeats for group in groups),
        runs=list(named),
        settings=tables.settings_table(named),
        version=manicap.__version__,
        # The file alone: plotly's Python side takes longer to import than the whole page takes to write.
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
        data={
            "sections": {section.id: section.charts for section in sections},
            "manifolds": tables.manifold_table(groups),
            "cells": tables.cell_table(named),
            "colorScale": VIRIDIS,
            "standIn": STAND_IN,
            "barWidth": BAR_WIDTH,
        },
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page)
    return path


def summary_html(results: Results) -> str:
    """The findings and the main table, without scripts, for a notebook."""
    return _template("summary.html").render(findings=findings(results), table=results.summary(width=130))


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("manicap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"default": _to_json, "separators": (",", ":")}
    return environment.get_template(name)


def _to_json(value: Any) -> Any:
    return vars(value) if is_dataclass(value) else tables.plain(value)


def _sections(groups: list[Group]) -> list[_Section]:
    main = main_measures(groups)
    sections = [_Section(kind, _HEADINGS[kind], build(groups, kind, main)) for kind in fitting_kinds(groups)]
    if sections[0].id == "layers" and all(len(group.layers) == 1 for group in groups):
        sections[0] = sections[0]._replace(heading="Capacity and geometry")
    further = [measure for measure in measured(groups) if measure not in main]
    sections.append(_Section("further", "Further measures", build(groups, default_kind(groups), further)))
    return [section for section in sections if section.charts]


def _title(runs: dict[str, Results]) -> str:
    name, results = next(iter(runs.items()))
    subject = listed(list(runs)) if len(runs) > 1 else results.settings.get("model") or name
    return f"Manifold capacity: {subject}" if subject else "Manifold capacity"


def _scope(groups: list[Group]) -> dict[str, str]:
    """The size of each group's study, in a line."""
    lines = {}
    for group in groups:
        parts = []
        for name in ("manifolds", "points", "features"):
            if group.has(f"n_{name}"):
                sizes = dict.fromkeys(f"{size:,.0f}" for size in group.cells[f"n_{name}"].agg(["min", "max"]))
                parts.append(f"{' to '.join(sizes)} {name}")
        parts += [f"{group.cells[key].nunique():,} {key}s" for key in CELL_KEYS if group.varies(key)]
        parts += [f"{group.repeats} repeats"] * (group.repeats > 1)
        lines[group.name] = " · ".join(parts)
    return lines
