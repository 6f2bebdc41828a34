"""Time what follows a study of many cells, each step beside its floor: a library doing the least it must.

python benchmarks/large_report.py                 10,000 cells, each with a control, 10 manifolds and 45 pairs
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
from itertools import combinations, islice, product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import manicap as mc
from manicap.measures.declaration import Description
from manicap.measures.registry import registered
from manicap.stats.replicates import N_FOLDS, SOURCES, Replicates
from manicap.study.saving import write_tables

N_LAYERS, N_STEPS, N_MANIFOLDS = 20, 100, 10
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def fabricated(n_cells):
    """The arguments of `Results` for the default measures, over epochs, layers and steps.

    Capacity grows with all three, so that most pairs of cells differ: the most work for a report.
    """
    generator = np.random.default_rng(0)
    places = islice(product(range(n_cells), range(N_LAYERS), range(N_STEPS)), n_cells)
    cells = pd.DataFrame(places, columns=["epoch", "depth", "step"])
    keys = cells.assign(manifolds="word", layer="layer" + cells["depth"].astype(str))
    keys = keys.merge(pd.DataFrame({"control": ["none", "shuffled"]}), how="cross")
    growth = (1 + keys["epoch"]) * keys.pop("depth") / N_LAYERS * np.sin(keys["step"] / 40)
    level = 0.1 * (1 + growth * (keys["control"] == "none"))
    table = keys.assign(
        n_manifolds=N_MANIFOLDS, n_points=200, n_features=800, lower_bound=0.1, separable=True
    )

    measures, arrays, tables = [measure for measure in registered().values() if measure.default], {}, {}
    for value in (value for measure in measures for value in measure.values):
        table[value.column] = 1 if value.whole else level * generator.lognormal(0, 0.02, len(table))
        if value.may_have_interval:
            shape = (len(table), len(SOURCES))
            deviations = generator.normal(0, 0.002, (*shape, N_FOLDS))
            replicates = Replicates(deviations, np.full(shape, N_FOLDS - 1.0), np.zeros(len(table)))
            ends = replicates.interval(table[value.column].to_numpy())
            table[f"{value.column}_low"], table[f"{value.column}_high"] = ends
            arrays[f"replicates/{value.column}"] = replicates.pack()
    labels = [f"word{index}" for index in range(N_MANIFOLDS)]
    for own in (own for measure in measures for own in measure.tables if own.index[0] == "label"):
        if own.name not in tables:
            index = pd.DataFrame(combinations(labels, len(own.index)), columns=own.index)
            tables[own.name] = (keys if own.of_control else keys[keys["control"] == "none"]).merge(
                index, how="cross"
            )
        for column in own.columns:
            tables[own.name][column] = 20 if column == "n_points" else generator.random(len(tables[own.name]))
    described = [Description(measure.name, measure.version, measure.values) for measure in measures]
    return table, {
        "tables": tables,
        "arrays": arrays,
        "measures": described,
        "settings": {"sampled": ["points"]},
    }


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
            n_plots = page.locator(".plot:visible").count()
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
    table, parts = fabricated(n_cells)
    results = mc.Results(table, **parts)
    table = results.to_pandas()
    compare("summary()", results.summary, "to_dict", lambda: table.to_dict("records"))

    def write_plainly():
        for frame in (table, *results.tables.values()):
            (folder / "plain.json").write_text(json.dumps({name: frame[name].tolist() for name in frame}))
            frame.to_csv(folder / "plain.csv")

    compare("save, less the report", lambda: write_tables(results, folder), "json, to_csv", write_plainly)
    manifest = folder / "manicap.json"
    compare("load", lambda: mc.Results.load(folder), "json.loads", lambda: json.loads(manifest.read_bytes()))
    render(bare_figure())  # loads the fonts
    compare("plot()", lambda: render(results.plot()), "four bare panels", lambda: render(bare_figure()))

    def run_tests():
        return results.differences(), results.above_control()

    page = compare("report()", lambda: results.report(folder), "its tests alone", run_tests)
    compare(
        "manicap report",
        lambda: python("from manicap.cli.main import main; main()", "report", folder),
        "import pandas, json.load, its tests",
        lambda: (python("import json, sys, pandas; json.load(open(sys.argv[1]))", manifest), run_tests()),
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
