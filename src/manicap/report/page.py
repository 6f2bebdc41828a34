"""The report as one HTML file that works offline, and its short form for notebooks."""

from dataclasses import is_dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

import manicap
from manicap.disk import write_atomically
from manicap.report.runs import Runs
from manicap.report.sections import sections
from manicap.report.sentences import describe, findings
from manicap.report.tables import settings_table
from manicap.report.view import LABELLING, View, varying
from manicap.report.wording import listed, plural, span
from manicap.study.folder import REPORT
from manicap.study.results import Results


def write_report(runs: Runs, path: str | Path, *, title: str | None = None) -> Path:
    """Write the report: one HTML file that works offline.

    Parameters
    ----------
    runs : Results or dict of Results
        Several runs are compared, under their names.
    path : str or Path
        An .html file, or a folder for report.html.
    title : str, optional

    Returns
    -------
    Path
        The file.

    Examples
    --------
    >>> import tempfile
    >>> results = mc.analyze(mc.synthetic.gaussian(5, 8, 60), measures="capacity")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mc.report.write_report(results, folder).name
    'report.html'
    """
    view = View(runs)
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        path /= REPORT
    found = describe(view)
    lead, summary, *rest = parts = sections(view, found)
    paragraph, _, references = view.results.methods().partition("\n\n")
    page = _template("page.html").render(
        title=title or _title(view.runs),
        scope=_scope(view),
        lead=lead,
        summary=summary,
        findings=found,
        sections=rest,
        drawn={entry.role for part in parts for chart in part.charts for entry in chart.legend},
        has_conditions=len(varying(view.cells, view.keys)) > 1,
        methods=paragraph,
        references=references.splitlines(),
        runs=list(view.runs),
        settings=settings_table(view.runs),
        version=manicap.__version__,
        # The file alone: plotly's Python side takes longer to import than the whole page takes to write.
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
        data={
            "charts": {part.id: part.charts for part in parts if part.charts},
            "tables": {part.id: part.table for part in parts if part.table},
        },
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page)
    return path


def summary_html(results: Results) -> str:
    """The findings and the main table, without scripts, as a notebook shows them.

    Parameters
    ----------
    results : Results

    Returns
    -------
    str

    Examples
    --------
    >>> results = mc.analyze(mc.synthetic.gaussian(5, 8, 60), measures="capacity")
    >>> "Capacity is" in mc.report.summary_html(results)
    True
    """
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
    if is_dataclass(value):
        return vars(value)
    array = np.asarray(value)
    # JSON has null for a gap, and no infinity.
    return (
        np.where(np.isfinite(array), array, np.array(None)) if array.dtype.kind == "f" else array
    ).tolist()


def _title(runs: dict[str, Results]) -> str:
    name, results = next(iter(runs.items()))
    sources = (results.settings.get(setting) for setting in ("model", "file"))
    source = next((each for each in sources if isinstance(each, str)), name)
    subject = listed(list(runs)) if len(runs) > 1 else source
    return f"Manifold capacity: {subject}" if subject else "Manifold capacity"


def _scope(view: View) -> str:
    """The size of the study, in a line."""
    table = view.results.to_pandas()
    parts = [
        f"{span(sizes.min(), sizes.max())} {name}"
        for name in ("manifolds", "points", "features", "groups", "repeats")
        if len(sizes := table.get(f"n_{name}", table["layer"].head(0)).dropna())
    ]
    keys = [key for key in varying(table, view.results.key_names) if key != LABELLING]
    return " · ".join(parts + [f"{n:,} {plural(key)}" for key in keys if (n := table[key].nunique()) > 1])
