"""What the page says, in order: the main finding, then sections that each explain the terms they bring in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from manicap.measures.declaration import Value
from manicap.report import confusion, tables
from manicap.report.caveats import beyond_theory
from manicap.report.chart import Chart
from manicap.report.courses import Finding
from manicap.report.curves import curve_charts
from manicap.report.figures import ALONG, build, default_kind, drawable, fitting_kinds, main_values
from manicap.report.sentences import COMPARISON
from manicap.report.view import View
from manicap.report.wording import capitalized, in_sentence, plural

_HEADINGS = {
    "layers": "By layer",
    "steps": "Over time",
    "epochs": "Over training",
    "heatmap": "Layers and time",
    "confusion": "Which categories are confused",
}


@dataclass
class Section:
    """A part of the page. `terms` are the values that it is the first to mention."""

    id: str
    heading: str
    charts: list[Chart] = field(default_factory=list)
    table: tables.Table | None = None
    terms: Sequence[Value] = ()
    notes: Sequence[str] = ()


def sections(view: View, findings: dict[str, list[Finding]]) -> list[Section]:
    """The first is the main finding with its figure, and the second has all the findings."""
    said = " ".join(finding.text for found in findings.values() for finding in found).lower()
    mentioned = [value for value in view.results.values.values() if _mentions(said, value, view)]
    found = [_lead(view, findings), Section("findings", "All findings", terms=mentioned)]
    found += [each for each in (*_figures(view), *_tables(view)) if each.charts or each.table]
    explained: set[Value] = set()
    for section in found:
        section.terms = [value for value in section.terms if value.meaning and value not in explained]
        explained.update(section.terms)
    return found


def _mentions(text: str, value: Value, view: View) -> bool:
    """Whether a value's title stands in the text by itself, and not just as a part of a longer title."""
    title = value.title.lower()
    for other in (each.title.lower() for each in view.results.values.values()):
        text = text.replace(other, "") if title in other and title != other else text
    return title in text


def _lead(view: View, findings: dict[str, list[Finding]]) -> Section:
    """The first claim or, failing that, the first sentence, and the figure that shows it."""
    every = [(heading, finding) for heading, found in findings.items() for finding in found]
    claims = [each for each in every if each[1].pair is not None]
    heading, finding = next(iter(claims or every), ("", Finding("Nothing could be measured.")))
    beside = [each.text for each in findings.get(heading, []) if each.is_prominent and each is not finding]
    lead = Section("lead", "" if heading == COMPARISON else heading, notes=[finding.text, *beside])
    if view.headline:
        kind = default_kind(view)
        along, focus = ALONG.get(kind, kind), None
        if finding.pair is not None:
            focus = view.cells.loc[finding.pair.higher]
            is_axis = finding.key == "layer" or view.is_ordered(finding.key)
            along = finding.key if is_axis and not finding.pair.crosses else along
        found = curve_charts(view, along, [view.headline], focus=focus)
        lead.charts, lead.terms = [chart for chart in found if chart.panels][:1], [view.headline]
    return lead


def _figures(view: View) -> Iterator[Section]:
    """The main values in every kind of figure, each estimate with its own parts, and then all the rest."""
    theories = {
        value: [value, *view.explaining(value)]
        for value in view.values
        if value.role == "estimate" and value != view.headline
    }
    apart = [value for values in theories.values() for value in values]
    main, kind = [value for value in main_values(view) if value not in apart], default_kind(view)
    for place, each in enumerate(each for each in fitting_kinds(view) if each != "theory"):
        heading = _HEADINGS.get(each, f"By {each}")
        if each == "layers" and not view.varies("layer"):
            heading = "Main values"
        terms = (
            [value for value in view.values if value.column == confusion.COLUMN]
            if each == "confusion"
            else main
        )
        yield Section(
            each if each in _HEADINGS else f"key-{place}", heading, build(view, each, main), terms=terms
        )
    for place, (estimate, values) in enumerate(theories.items()):
        notes = [
            f"These values come from a theory that approximates {in_sentence(view.results.scores[0].title)}. "
            "They never stand in for exact ones.",
            *beyond_theory(view, view.cells, estimate),
        ]
        yield Section(
            f"estimate-{place}", estimate.title, build(view, kind, values), terms=values, notes=notes
        )
    capacities = [value for value in view.values if value.floor]
    yield Section("theory", "Theory against measurement", build(view, "theory", main), terms=capacities)
    further = [value for value in drawable(view) if value not in (*main, *apart)]
    yield Section("further", "Further measures", build(view, kind, further), terms=further)


def _tables(view: View) -> Iterator[Section]:
    every: Iterable[Value] = view.results.values.values()
    note = (
        "Every difference that passes the test. The ratio is the second value over the first, and low and "
        "high are the ends of its 95% interval."
    )
    table = tables.difference_table(view)
    yield Section("differences", "Tested differences", table=table, terms=drawable(view), notes=[note])
    note = (
        "Rows with the true labels have the control none, and the others shuffled labels. Columns "
        "that end in _low and _high give the 95% interval. Those that end in _se give the standard error of "
        "the random draws or repeats alone, and lower_bound is the floor."
    )
    yield Section("cells", "All results", table=tables.cell_table(view), terms=list(every), notes=[note])
    if view.observation:
        yield Section(
            "means", f"Means over {plural(view.observation)}", table=tables.cell_table(view, averaged=True)
        )
    for name, rows in view.results.tables.items():
        heading, table = capitalized(name.replace("_", " ")), tables.further_table(view, name)
        # Here alone a mean-field value has the name of the exact one, which saved tables depend on.
        is_ambiguous = name == "per_manifold" and "capacity" in rows
        notes = ["The columns capacity, radius and dimension hold mean-field values."] * is_ambiguous
        yield Section(f"table-{name}", heading, table=table, notes=notes)
