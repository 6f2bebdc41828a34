"""The report as a reader meets it, in headless Chromium."""

import csv
import io
import itertools
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support.fabricated_results import DEEP, MS, fabricate, keep_only, make_failed, make_inseparable

from manicap import Results
from manicap.report import write_report
from manicap.report.chart import COLORS

LAYERS = ["</script>", "=1+1", "<b>$x$</b>", "&amp; %{y}"]
LABELS = ["</script><script>alert(1)</script>", "=1+1", "<img src=x>", "{{ 7*7 }}", "007", "<!--", "كتاب"]
LABELLING = "<a href='x'>word</a>"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@contextmanager
def opened(browser, path, **device):
    """The page, with `.problems`: whatever it logs, throws, alerts or asks for."""
    page = browser.new_page(**device)
    page.set_default_timeout(120_000)
    page.problems = []
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda what: is_local(what, path) or page.problems.append(what))
    page.goto(path.as_uri())
    settle(page)
    yield page
    page.close()


def is_local(what, path):
    return getattr(what, "url", "").startswith((path.as_uri(), "data:", "blob:"))


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def edit(row):
        if (row["layer"], row["step"], row["epoch"]) == (LAYERS[0], -20, 0):
            make_failed(row, "<i>failed</i>")
        elif row["layer"] == LAYERS[3]:
            make_inseparable(row)
        keep_only("capacity", "pair_capacity", "pair_radius", "meanfield_capacity", "radius", "error")(row)
        row["close"] = 0.1234999

    folder = tmp_path_factory.mktemp("run")
    settings = {"step_unit": "ms", "model": "</title><u>net", "<s>": {"path": "</td>"}}
    keys = {"labellings": (LABELLING,), "steps": (-20, 0, 20), "epochs": (0, 500, 2500, 12500)}
    fabricate(LAYERS, **keys, labels=LABELS, edit=edit, settings=settings).save(folder)
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return Results.load(folder)


@pytest.fixture(scope="module")
def laptop(browser, folder):
    with opened(browser, folder / "report.html", viewport={"width": 1280, "height": 800}) as page:
        yield page


@pytest.fixture(scope="module")
def phone(browser, tmp_path_factory):
    edit = keep_only("capacity", "meanfield_capacity")
    slow = fabricate(["fast", "pooled"], steps=range(0, 41, 10), edit=edit, settings=MS)
    table = slow.to_pandas()
    runs = {
        "deep": fabricate(
            DEEP[:40], steps=(0, 40), capacity=np.linspace(0.2, 0.9, 80), edit=edit, settings=MS
        ),
        "slow": slow.select((table["layer"] == "fast") | table["step"].isin([0, 40])),
    }
    path = write_report(runs, tmp_path_factory.mktemp("runs"))
    with opened(
        browser, path, viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True
    ) as page:
        yield page


@pytest.fixture(params=["laptop", "phone"])
def page(request):
    return request.getfixturevalue(request.param)


def test_every_panel_is_drawn_and_legible(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    panels = page.locator(".plot:visible").evaluate_all(
        """plots => plots.map(plot => {
            const frame = plot.getBoundingClientRect();
            const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
            const labels = [...plot.querySelectorAll("text")].filter(text => text.textContent);
            const outside = box => box.left < frame.left - 1 || box.right > frame.right + 1
                || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
            return {
                marks: plot.querySelectorAll(".point, .js-line, .hm image").length,
                width: area.width,
                height: area.height,
                font: Math.min(...labels.map(text => parseFloat(getComputedStyle(text).fontSize))),
                cut: labels.filter(t => outside(t.getBoundingClientRect())).map(t => t.textContent),
            };
        })"""
    )
    assert len(panels) >= 6
    for panel in panels:
        assert panel["marks"] > 0
        assert panel["width"] >= 220
        assert panel["height"] >= 150
        assert panel["font"] >= 12
        assert panel["cut"] == []


def downloaded(page, scope, name):
    with page.expect_download() as download:
        page.locator(scope).get_by_role("button", name=name).first.click()
    return download.value.path().read_text(encoding="utf-8")


def test_the_first_screen_has_the_finding_its_interval_and_its_figure(page):
    page.evaluate("scrollTo(0, 0)")
    assert "95% interval" in page.inner_text("#lead .finding")
    for part in (".finding", ".nsewdrag"):
        box = page.locator(f"#lead {part}").bounding_box()
        assert box["y"] + box["height"] <= page.viewport_size["height"]


def test_terms_are_explained_before_they_are_used(laptop, results):
    """Headings and the links to them aside."""
    text = laptop.evaluate(
        """() => {
            const main = document.querySelector("main").cloneNode(true);
            main.querySelectorAll("nav, h2, dd").forEach(node => node.remove());
            main.querySelectorAll("dfn, dt").forEach(node => node.prepend("«"));
            return main.textContent.toLowerCase();
        }"""
    )
    titles = [value.title.lower() for value in results.values.values()]
    for term in [*titles, "manifold", "floor", "shuffled labels", "condition"]:
        # "Radius" is a term of its own, and no use of it is meant by "pair radius".
        first = re.search(rf"(?<!pair )\b{re.escape(term)}", text).start()
        assert text[first - 1] == "«", term


def test_names_stay_text_in_the_page(laptop):
    assert laptop.title() == "Manifold capacity: </title><u>net"
    assert texts(laptop, "#layers .plot >> nth=0 >> .xtick text") == LAYERS
    assert texts(laptop, "#heatmap figure:visible .plot >> nth=0 >> .ytick text") == LAYERS
    assert texts(laptop, "#steps .legend button")[:4] == LAYERS
    assert set(LABELS[1:]) <= set(texts(laptop, "#confusion .ytick text"))
    assert {LABELLING, *LAYERS, "<i>failed</i>"} <= set(texts(laptop, "#cells td"))
    assert "</td>" in texts(laptop, "#settings td")
    assert f"in {LAYERS[2]}" in laptop.inner_text("#findings")
    assert laptop.locator("main :is(b, i, u, s, img, script, a[href=x])").count() == 0


def test_nothing_covers_the_last_point_and_its_tooltip_has_the_interval(laptop):
    point = laptop.locator("#epochs .plot >> nth=0 >> .trace:has(.point) >> nth=-1 >> .point >> nth=-1")
    point.hover(force=True)
    laptop.wait_for_selector(".hovertext")
    assert texts(laptop, ".hovertext .line") == [
        LAYERS[2],
        f"{LAYERS[2]}, 0 ms, epoch 12,500",
        "0.450 (95% interval 0.441–0.458)",
    ]
    assert laptop.locator(".modebar-btn").count() == 0


def test_names_stay_text_in_the_csv_and_load_back(folder, results):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        assert {row["layer"] for row in csv.DictReader(file)} == {"'=1+1", *LAYERS} - {"=1+1"}
    assert list(results.to_pandas()["layer"].unique()) == LAYERS
    assert list(results.per_manifold["label"].unique()) == LABELS


def test_the_legend_hides_a_series_and_keeps_the_zoom(laptop):
    plot = laptop.locator("#lead .plot")

    def state():
        settle(laptop)
        return plot.evaluate("plot => [plot.data.length, ...plot.layout.xaxis.range]")

    n_traces, *whole = state()
    area = plot.locator(".nsewdrag")
    corners = {"source_position": {"x": 100, "y": 50}, "target_position": {"x": 300, "y": 150}}
    area.drag_to(area, force=True, **corners)
    reset = laptop.locator("#lead").get_by_role("button", name="Reset zoom")
    reset.wait_for()
    _, *zoomed = state()
    assert whole[0] < zoomed[0] < zoomed[1] < whole[1]

    entry = laptop.locator("#lead .legend button", has_text="Shuffled")
    entry.press("Enter")
    assert state() == [n_traces - 2, *zoomed]
    entry.press("Enter")
    reset.click()
    assert state() == [n_traces, *whole]


def test_a_chart_can_be_read_by_keyboard(laptop):
    plot = laptop.locator("#layers .plot").first
    for _ in range(3):
        plot.press("ArrowRight")
    plot.press("ArrowLeft")
    assert laptop.inner_text("#layers [role=status]").startswith("epoch 0 · =1+1, 0 ms, epoch 0 · 0.134 (95%")
    assert laptop.locator("main :is(button, select, input, .plot, .scroll:not(.whole))").evaluate_all(
        "nodes => nodes.every(node => node.tabIndex === 0)"
    )


def test_a_menu_changes_the_heat_map(laptop):
    def highest():
        settle(laptop)
        plot = laptop.locator("#heatmap figure:visible .plot").first
        return plot.evaluate("plot => Math.max(...plot.data[0].z.flat())")

    assert highest() == pytest.approx(0.45, abs=1e-3)
    laptop.locator("#heatmap select").select_option("epoch 0")
    assert highest() == pytest.approx(0.15, abs=1e-3)


def test_two_runs_keep_their_colours_and_share_a_scale(phone):
    def colours(section):
        traces = phone.locator(f"#{section} .plot").first.evaluate(
            "plot => plot.data.filter(trace => trace.name).map(trace => [trace.name, trace.line.color])"
        )
        return {(name[:4], colour) for name, colour in traces if name.startswith(("deep", "slow"))}

    assert colours("layers") == colours("theory") == {("deep", COLORS[0]), ("slow", COLORS[1])}
    scales = phone.locator("#heatmap .plot").evaluate_all(
        "plots => plots.map(p => [p.data[0].zmin, p.data[0].zmax])"
    )
    assert scales[0] == scales[1]


def test_a_tooltip_gives_the_time_that_was_measured(phone):
    rows = phone.locator("#heatmap .plot").last.evaluate("plot => plot.data[0].hovertext")
    times = [{re.search(r"\): (\d+)", text)[1] for text in row} for row in rows]
    assert times == [{"0", "10", "20", "30", "40"}, {"0", "40"}]


def test_a_downloaded_figure_stands_alone(laptop):
    figure = ElementTree.fromstring(downloaded(laptop, "#steps", "Download figure"))
    words = ["".join(node.itertext()) for node in figure.iter("{http://www.w3.org/2000/svg}text")]
    assert words[0] == "Manifold capacity: </title><u>net. Over time: At epoch 12,500"
    assert {*LAYERS, "Shuffled labels", "Floor", "Capacity", "Pair radius", "Time (ms)"} <= set(words)
    assert "95% intervals" in words[-1]


def test_each_chart_and_table_gives_its_numbers_in_full(laptop, results):
    for holder in ("figure", "section:has(th button)"):
        assert (
            laptop.locator(holder).count() == laptop.locator(f"{holder} button:text('Download CSV')").count()
        )
    table = results.to_pandas()
    drawn = pd.read_csv(io.StringIO(downloaded(laptop, "#layers", "Download CSV")))
    line = drawn.query("panel == 'Capacity' and series == 'epoch 12,500'")
    expected = table.query("epoch == 12500 and step == 0 and control == 'none'").dropna(subset="capacity")
    assert list(line["x"]) == [LAYERS[0], "'=1+1", LAYERS[2]]
    np.testing.assert_allclose(line[["value", "low", "high"]], expected.filter(regex="^capacity"), rtol=1e-12)
    whole = pd.read_csv(io.StringIO(downloaded(laptop, "#cells", "Download CSV")))
    np.testing.assert_allclose(whole["capacity"], table["capacity"], rtol=1e-12)


def test_numbers_are_rounded_once_and_epochs_have_no_exponent(laptop):
    # Rounded to five digits first, 0.1234999 would end as 0.124.
    column = texts(laptop, "#cells th").index("close")
    assert texts(laptop, f"#cells tr:nth-child(1) td:nth-child({column + 1})") == ["0.123"]
    assert "12500" in texts(laptop, "#cells option")
    assert not re.search(r"\de\+\d|\dk\b", laptop.inner_text("main"))


def test_a_table_filters_and_sorts(laptop, results):
    section, rows = laptop.locator("#table-per_manifold"), results.per_manifold.query("control == 'none'")
    section.get_by_role("button", name="radius").press("Enter")
    best = rows[(rows["layer"] == LAYERS[2]) & (rows["epoch"] == 12500) & (rows["step"] == 0)]
    assert texts(laptop, "#table-per_manifold td:nth-child(4)") == list(best.sort_values("radius")["label"])

    section.get_by_label("layer").select_option("all")
    section.get_by_label("Filter").fill("IMG")
    assert texts(laptop, "#table-per_manifold td:nth-child(4)") == ["<img src=x>"] * len(LAYERS)
    assert section.get_by_role("status").inner_text().startswith("4 of ")


def test_key_columns_stay_in_view_as_a_table_scrolls(page):
    scroller = page.locator("#cells .scroll")
    scroller.scroll_into_view_if_needed()
    visible = scroller.evaluate(
        """scroller => {
            scroller.scrollLeft = scroller.scrollWidth;
            return [...scroller.querySelectorAll("tbody tr:first-child .key")].map(cell => {
                const box = cell.getBoundingClientRect();
                return document.elementFromPoint(box.left + 5, box.top + 5) === cell;
            }).concat(scroller.scrollLeft > 0);
        }"""
    )
    # A phone has room for only some of them.
    assert all(visible) if page.viewport_size["width"] > 1000 else visible[0] and visible[-1]


def test_a_long_table_shows_more_on_request(phone):
    assert phone.locator("#cells tbody tr").count() == 100
    phone.locator("#cells").get_by_role("button", name="Show more").tap()
    assert phone.locator("#cells tbody tr").count() == 2 * (2 * 40 + 7)


def test_the_methods_can_be_copied(laptop, results):
    laptop.context.grant_permissions(["clipboard-read", "clipboard-write"])
    laptop.get_by_role("button", name="Copy methods").press("Enter")
    laptop.get_by_role("button", name="Copied").wait_for()
    assert laptop.evaluate("navigator.clipboard.readText()").split() == results.methods().split()


def test_nothing_was_logged_or_fetched(page):
    """After the others, so that it also covers all that they pressed."""
    assert page.problems == []


def test_printing_loses_no_chart_column_or_row(browser, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")

    def edit(row):
        keep_only("capacity")(row)
        row.update({f"extra_column{n}": 0.5 for n in range(16)}, last=f"end{next(counter)}.")

    counter = itertools.count()
    results = fabricate(
        ["one", "two"], steps=range(7), epochs=range(4), capacity=[0.2] * 56, pairs=False, edit=edit
    )
    with opened(browser, write_report(results, tmp_path), viewport={"width": 1600, "height": 900}) as page:
        for paper, width in [("A4", 595.3), ("Letter", 612)]:
            page.pdf(path=tmp_path / "report.pdf", format=paper)
            boxes = subprocess.check_output(["pdftotext", "-bbox", tmp_path / "report.pdf", "-"], text=True)
            words = re.findall(r'xMax="([\d.]+)".*?>(.*?)</word>', boxes)
            printed = [word for _, word in words]
            assert max(float(right) for right, _ in words) < width - 25
            assert "shuffle" not in printed, "no word is broken to make room"
            assert {f"end{n}." for n in range(112)} <= set(printed)
            assert all(any(word.endswith(f"column{n}") for word in printed) for n in range(16))
            # Each panel along time ends in its axis title, also those that a menu hides on screen.
            n_panels = page.evaluate(
                """Object.values(data.charts).flat().flatMap(chart => chart.panels)
                    .filter(panel => panel.x.title == "Time step").length"""
            )
            assert n_panels > page.locator("#heatmap .plot:visible").count()
            assert " ".join(printed).count("Time step") == n_panels
        assert page.problems == []
