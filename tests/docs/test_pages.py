"""The pages against each other, and against the code."""

import re
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def rows(page, heading=None):
    """The cells of each table's body, in the whole page or under one heading."""
    text = prose(ROOT / "docs" / page)
    text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text
    text = re.sub(r"^\|.*\n\|---.*", "", text, flags=re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line[:1] == "|"]


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_links_resolve():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - {"docs/index.md"} <= set(
        links(ROOT / "README.md")
    )


def test_the_reference_has_every_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = {name for row in rows("reference.md", "Installing") for name in quoted(row[0])}
    assert listed == set(project["optional-dependencies"])


@pytest.mark.parametrize(
    ("what", "constant", "unit"),
    [
        ("Points, for exact", "data.cloud.MAX_GRAM_POINTS", 1),
        ("Points, for exact capacity with", "measures.exact.cones._MOST_POINTS", 1),
        ("Values", "measures.exact.cones._MOST_VALUES", 1),
        ("Points of two", "measures.geometry.in_pairs.MAX_PAIR_POINTS", 1),
        ("Peak", "speech.audio.HIGHEST_PEAK", 1),
        ("Points, for total", "data.cloud.MAX_GRAM_POINTS", 1),
        ("Points of one manifold", "measures.shapes.MAX_MANIFOLD_POINTS", 1),
        ("Manifolds, for mean-field", "measures.shapes.MAX_CENTERS", 1),
        ("Manifolds, for mean-field with", "data.cloud.MAX_GRAM_POINTS", 1),
        ("Draws", "measures.exact.MAX_DRAWS", 1),
        ("An array", "files.guards.MAX_BYTES", 2**30),
        ("Labels", "files.labels.MAX_LABELS", 1),
        ("Cells", "files.formats.excel.MAX_CELLS", 1),
        ("Entries", "files.formats.pytorch._MOST_ENTRIES", 1),
        ("Hours", "speech.audio._MOST_HOURS", 1),
        ("Sampling rate", "speech.audio._RATES", 1000),
        ("Samples", "speech.audio._MOST_SAMPLES", 1),
        ("Layers of", "capture.hub._MOST_LAYERS", 1),
        ("Words that", "networks.lecture.vocabulary._MOST_WORDS", 1),
        ("Words in", "training.texts._LONGEST", 1),
        ("Weights of `", "training.costs._MOST_PARAMETERS", 1),
    ],
)
def test_a_stated_limit_is_the_one_in_the_code(what, constant, unit):
    module, _, name = constant.rpartition(".")
    value = getattr(import_module(f"manicap.{module}"), name)
    stated = next(row[1] for row in rows("limits.md") if row[0].startswith(what))
    numbers = tuple(unit * int(number) for number in re.findall(r"\d+", stated.replace(",", "")))
    assert numbers == (value if isinstance(value, tuple) else (value,))


def test_the_layout_has_every_folder():
    found = {path.stem for path in (ROOT / "src/manicap").iterdir() if path.suffix in ("", ".py")}
    listed = {Path(name).stem for row in rows("contributing.md", "Layout") for name in quoted(row[0])}
    assert listed == {name for name in found if name[0] not in "_."}
