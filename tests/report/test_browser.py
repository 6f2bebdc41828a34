"""The report as a reader meets it, in headless Chromium."""

import csv
import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from support.fabricated_results import DEEP, fabricate, make_failed, make_inseparable

from manicap import Results
from manicap.report import write_report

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

    folder = tmp_path_factory.mktemp("run")
    settings = {"step_unit": "ms", "model": "</title><u>net", "<s>": {"path": "</td>"}}
    keys = {"labellings": (LABELLING,), "steps": (-20, 0, 20), "epochs": (0, 0.5, 1, 2)}
    fabricate(LAYERS, **keys, labels=LABELS, empirical=True, edit=edit, settings=settings).save(folder)
    return folder


@pytest.fixture(scope="module")
def laptop(browser, folder):
    with opened(browser, folder / "report.html", viewport={"width": 1280, "height": 800}) as page:
        yield page


@pytest.fixture(scope="module")
def phone(browser, tmp_path_factory):
    runs = {"<u>deep</u> " + "long" * 12: fabricate(DEEP, labels=LABELS), "one": fabricate(DEEP[:1])}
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
    panels = page.locator(".plot").evaluate_all(
        """plots => plots.map(plot => {
            const frame = plot.getBoundingClientRect();
            const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
            const labels = [...plot.querySelectorAll("text")].filter(text => text.textContent);
            const outside = box => box.left < frame.left - 1 || box.right > frame.right + 1
                || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
            return {
                marks: plot.querySelectorAll(".point, .hm image").length,
                width: area.width,
                height: area.height,
                font: Math.min(...labels.map(text => parseFloat(getComputedStyle(text).fontSize))),
                cut: labels.filter(t => outside(t.getBoundingClientRect())).map(t => t.textContent),
            };
        })"""
    )
    assert len(panels) >= 8
    for panel in panels:
        assert panel["marks"] > 0
        assert panel["width"] >= 220
        assert panel["height"] >= 150
        assert panel["font"] >= 12
        assert panel["cut"] == []


def test_names_stay_text_in_the_page(laptop):
    assert laptop.title() == "Manifold capacity: </title><u>net"
    assert texts(laptop, "#layers .plot >> nth=0 >> .xtick text") == LAYERS
    assert texts(laptop, "#heatmap .plot >> nth=0 >> .ytick text") == LAYERS
    assert [text.strip() for text in texts(laptop, "#steps .legend button")[:4]] == LAYERS
    assert sorted(texts(laptop, "#manifolds td:first-child")) == sorted(LABELS)
    assert {LABELLING, *LAYERS, "<i>failed</i>"} <= set(texts(laptop, "#cells td"))
    assert "</td>" in texts(laptop, "#settings td")
    assert f"in {LAYERS[2]}" in laptop.inner_text("#findings")
    assert laptop.locator("main :is(b, i, u, s, img, script, a[href=x])").count() == 0


def test_names_stay_text_on_hover(laptop):
    point = laptop.locator("#layers .plot >> nth=0 >> .trace >> nth=-1 >> .point >> nth=2")
    point.hover(force=True)
    laptop.wait_for_selector(".hovertext")
    assert texts(laptop, ".hovertext .line") == ["epoch 2", f"{LAYERS[2]}, 0 ms, epoch 2", "0.450 ± 0.0088"]


def test_names_stay_text_in_the_csv_and_load_back(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        assert {row["layer"] for row in csv.DictReader(file)} == {"'=1+1", *LAYERS} - {"=1+1"}
    loaded = Results.load(folder)
    assert list(loaded.to_pandas()["layer"].unique()) == LAYERS
    assert list(loaded.per_manifold["label"].unique()) == LABELS


def test_the_legend_hides_and_shows_a_series_in_every_panel(page):
    traces = page.locator("#layers .trace")
    before = traces.count()
    entry = page.locator("#layers .legend button", has_text="huffled").last
    for expected in (before - 4, before):
        entry.click()
        settle(page)
        assert traces.count() == expected


def test_a_menu_changes_the_heat_map(laptop):
    def highest():
        return laptop.locator("#heatmap .plot").first.evaluate("plot => Math.max(...plot.data[0].z.flat())")

    assert highest() == pytest.approx(0.45, abs=1e-3)
    laptop.locator("#heatmap select").select_option("epoch 0")
    settle(laptop)
    assert highest() == pytest.approx(0.15, abs=1e-3)


def test_the_manifold_table_sorts_and_follows_its_menus(laptop, folder):
    rows = Results.load(folder).per_manifold.query("control == 'none' and step == 0")
    laptop.locator("#manifolds").get_by_role("button", name="Radius").click()
    peak = rows[(rows["layer"] == LAYERS[2]) & (rows["epoch"] == 2)].sort_values("radius")
    assert texts(laptop, "#manifolds td:first-child") == list(peak["label"])

    laptop.locator("#manifolds").get_by_role("button", name="Radius").click()
    laptop.locator("#manifolds select").first.select_option("=1+1")
    laptop.locator("#manifolds select").last.select_option("epoch 0.5")
    other = rows[(rows["layer"] == "=1+1") & (rows["epoch"] == 0.5)].sort_values("radius", ascending=False)
    assert texts(laptop, "#manifolds td:first-child") == list(other["label"])
    shown = [float(text) for text in texts(laptop, "#manifolds td:nth-child(4)")]
    assert shown == pytest.approx(list(other["radius"]), abs=0.0051)


def test_a_long_table_shows_more_on_request(phone):
    assert phone.locator("#cells tbody tr").count() == 100
    phone.locator("#cells .more").tap()
    assert phone.locator("#cells tbody tr").count() == 202


def test_a_panel_can_be_saved_and_not_uploaded(laptop):
    buttons = laptop.locator("#layers .plot >> nth=0 >> .modebar-btn")
    assert buttons.count() == 2
    with laptop.expect_download() as download:
        buttons.first.dispatch_event("click")
    assert download.value.path().read_text(encoding="utf-8").startswith("<svg")


def test_nothing_was_logged_or_fetched(page):
    """Last, so that it also covers all that the tests above pressed."""
    assert page.problems == []
