"""Time what follows a study of many cells, each step beside its floor: a library doing the least it must.

python benchmarks/large_report.py                 10,000 cells, each with a control and 50 manifolds
python benchmarks/large_report.py --cells 1200
"""

import argparse
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import manicap as mc
from manicap.data.cells import Key
from manicap.study.analyze import assemble
from manicap.study.ledger import Outcome
from manicap.study.plan import DEFAULT_MEASURES, MEASURES, Plan
from manicap.study.results import write_tables

N_LAYERS, N_STEPS, N_MANIFOLDS = 20, 100, 50
PLAN = Plan(DEFAULT_MEASURES, True, None, None, 1, None, 0.0, "auto", 101, 0)
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def outcomes(n_cells):
    """As a study leaves them, over epochs, layers and steps."""
    generator = np.random.default_rng(0)
    measured = [name for measure in PLAN.measures for name in MEASURES[measure].columns]
    fixed = {"n_manifolds": N_MANIFOLDS, "n_points": 1000, "n_features": 800, "lower_bound": 0.1}
    fixed |= {"separable": True, "center_rank": 1, "explained_variance_dimension": 90, "error": None}
    places = product(range(n_cells), [f"layer{index}" for index in range(N_LAYERS)], range(N_STEPS))
    labels = [f"word{index}" for index in range(N_MANIFOLDS)]
    for _, (epoch, layer, step) in zip(range(n_cells), places, strict=False):
        outcome = Outcome(Key(manifolds="word", layer=layer, step=step, epoch=epoch))
        for control in PLAN.controls:
            keys = outcome.key._asdict() | {"control": control}
            values = generator.uniform(0.1, 1, len(measured)).tolist()
            outcome.table.append(keys | dict(zip(measured, values, strict=True)) | fixed)
            shapes = generator.uniform(0.1, 1, (N_MANIFOLDS, 3)).tolist()
            outcome.per_manifold += [
                {**keys, "label": label, "n_points": 20, "capacity": a, "radius": b, "dimension": c}
                for label, (a, b, c) in zip(labels, shapes, strict=True)
            ]
        yield outcome


def cpu_time():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def compare(name, step, floor_name, floor, clock=cpu_time):
    """Print a row of the table, and return what `step` made."""
    start = clock()
    made = step()
    middle = clock()
    floor()
    took, least = middle - start, clock() - middle
    print(f"| {name} | {took:.2f} | {floor_name} | {least:.2f} | {took / least:.1f}× |", flush=True)
    return made


def render(figure):
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def bare_figure():
    figure, panels = plt.subplots(2, 2, figsize=(7, 5), dpi=130, layout="constrained")
    for axes, line in product(panels.flat, range(6)):
        axes.errorbar(range(N_LAYERS), np.arange(N_LAYERS) * line, 1)
    return figure


def time_opening(path):
    """Until every figure is drawn. The floor has the same data and library, and as many empty figures."""
    text, bare = path.read_text(encoding="utf-8"), path.with_name("bare.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)

        def visit(file):
            page = browser.new_page()
            page.goto(file.as_uri())
            page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
            n_plots = page.locator(".plot").count()
            page.close()
            return n_plots

        script = f"""<script>JSON.parse(document.getElementById("data").textContent);
        for (let n = 0; n < {visit(path)}; n++)
          Plotly.newPlot(document.body.appendChild(document.createElement("div")), [{{y: [0, 1]}}]);
        document.body.ariaBusy = false;</script>"""
        bare.write_text(text[: text.rindex('<script>\n"use strict"')] + script, encoding="utf-8")
        floor = "its data parsed, and empty figures"
        compare("open (wall time)", lambda: visit(path), floor, lambda: visit(bare), time.perf_counter)


def python(code, *arguments):
    subprocess.run([sys.executable, "-c", code, *map(os.fspath, arguments)], check=True, capture_output=True)


def time_steps(n_cells, folder):
    cells = list(outcomes(n_cells))
    rows = [[row for cell in cells for row in getattr(cell, name)] for name in ("table", "per_manifold")]
    results = compare(
        "build Results", lambda: assemble(cells, PLAN, {}), "DataFrame", lambda: [*map(pd.DataFrame, rows)]
    )
    cells.clear()
    rows.clear()
    table, per_manifold = results.to_pandas(), results.per_manifold
    compare("summary()", results.summary, "to_dict", lambda: table.to_dict("records"))

    def write_plainly():
        for frame in (table, per_manifold):
            (folder / "plain.json").write_text(json.dumps({name: frame[name].tolist() for name in frame}))
            frame.to_csv(folder / "plain.csv")

    compare("save, less the report", lambda: write_tables(results, folder), "json, to_csv", write_plainly)
    manifest = folder / "manicap.json"
    compare("load", lambda: mc.Results.load(folder), "json.loads", lambda: json.loads(manifest.read_bytes()))
    render(bare_figure())  # loads the fonts
    compare("plot()", lambda: render(results.plot()), "four bare panels", lambda: render(bare_figure()))

    def dump_shown():
        shown = per_manifold.loc[per_manifold["control"] == "none", "label":]
        for frame in (table, shown):
            json.dumps({name: values.tolist() for name, values in frame.round(5).items()})

    page = compare("report()", lambda: results.report(folder), "json of its tables", dump_shown)
    compare(
        "manicap report",
        lambda: python("from manicap.cli.main import main; main()", "report", folder),
        "import pandas, json.load, json of its tables",
        lambda: (python("import json, sys, pandas; json.load(open(sys.argv[1]))", manifest), dump_shown()),
    )
    time_opening(page)
    print("\n" + ", ".join(f"{path.name} {path.stat().st_size / 1e6:.0f} MB" for path in (manifest, page)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", type=int, default=10_000)
    n_cells = parser.parse_args().cells
    print("| Step | CPU seconds | Floor | CPU seconds | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        time_steps(n_cells, Path(folder))


if __name__ == "__main__":
    main()
