"""What was found, in plain sentences. A rise or a fall is stated only where it exceeds the errors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manicap.report.caveats import caveats
from manicap.report.groups import CAPACITIES, CELL_KEYS, GEOMETRY, SCORES, TITLES, Group, Runs, gather
from manicap.report.uncertainty import Change, compare, critical_value, with_labelling_noise
from manicap.report.wording import count, listed, number, times

# Without repeats, centre correlation has no error to judge by. A smaller change is no explanation.
_LEAST_RELATIVE_CHANGE = 0.1


def findings(runs: Runs) -> dict[str, list[str]]:
    """The report's opening sentences, under a heading for each labelling of each run ("" if there is one)."""
    return describe(gather(runs))


def describe(groups: list[Group]) -> dict[str, list[str]]:
    ranked = list(_rankings(groups))
    found = {"Comparison": ranked} if ranked else {}
    for group in groups:
        found.setdefault(group.name, []).extend([*_results(group), *caveats(group)])
    return found


def _results(group: Group) -> Iterator[str]:
    if group.headline is None:
        for measure in filter(group.has, TITLES):
            low, high = (number(value) for value in group.cells[measure].agg(["min", "max"]))
            yield f"{TITLES[measure]} " + (f"is {low}." if low == high else f"lies between {low} and {high}.")
        return
    peak = group.peak.to_dict()
    courses = [text for key in ("layer", "step") for text in _course(group, key, group.headline)]
    yield from courses[:1] or [_single_cell(group, peak, group.headline)]
    yield from _control(group, peak, "At its highest it" if courses else "That")
    yield from courses[1:]
    if not courses and np.isfinite(peak["radius"]):
        shapes = [f"{TITLES[name].lower()} {number(peak[name])}" for name in GEOMETRY if pd.notna(peak[name])]
        yield f"The manifolds have {listed(shapes)}."
    yield from _training(group)


def _critical(group: Group, n_comparisons: int) -> float:
    return critical_value(group.repeats, group.repeats, n_comparisons=n_comparisons)


def _single_cell(group: Group, cell: dict, measure: str) -> str:
    interval = critical_value(group.repeats) * cell[f"{measure}_se"]
    place = group.place(cell)
    return (
        f"{TITLES[measure]} is {number(cell[measure])}"
        + (f" ± {interval:.2g} (95% interval)" if np.isfinite(interval) else "")
        + (f" in {place}." if cell["layer"] else f" at {place}." if place else ".")
    )


def _course(group: Group, key: str, measure: str) -> Iterator[str]:
    """How the headline moves through the layers, or through time in the best layer; then why."""
    section = group.section(key)
    cells = section.dropna(subset=measure).to_dict("records")
    if len(cells) < 2:
        return
    first, last = cells[0], cells[-1]
    top, bottom = max(cells, key=lambda cell: cell[measure]), min(cells, key=lambda cell: cell[measure])
    # The peak was picked from every cell, and the best of many noisy values stands out by chance alone.
    n_cells = len(group.latest)

    def below_top(cell: dict, n_comparisons: int = n_cells - 1) -> bool:
        change = compare(cell, top, [measure], _critical(group, n_comparisons))
        return change is not None and change.sign > 0

    def at(cell: dict) -> str:
        return f"{number(cell[measure])} {'in' if key == 'layer' else 'at'} {group.level(key, cell[key])}"

    rises, falls = below_top(first), below_top(last)
    ends: tuple[dict, dict] | None = (first, top) if rises else (top, last)
    if rises:
        course = f"rises {times(top[measure], first[measure])}, from {at(first)} to "
        course += f"a peak of {at(top)}, then falls to {at(last)}" if falls else at(top)
        course += "" if falls or top is last else ", and does not clearly fall after that"
    elif falls:
        course = f"falls from {at(top)} to {at(last)}"
    elif below_top(bottom, n_cells * (n_cells - 1) // 2):
        course, ends = f"dips to {at(bottom)}, from a high of {at(top)}", None
    else:
        course = f"stays between {number(bottom[measure])} and {number(top[measure])}"
        course, ends = f"{course}: no difference between {key}s exceeds the errors", None
    held = [other for other in CELL_KEYS if other != key and group.varies(other)]
    where = f" ({place})" if (place := group.place(top, held)) else ""
    scope = "Across layers" if key == "layer" else "Over time"
    if len(cells) < len(section):
        scope = f"Across the {len(cells)} {key}s that have a value"
    yield f"{scope}{where}, {TITLES[measure].lower()} {course}."
    if ends and (key == "layer" or not group.varies("layer")) and measure in CAPACITIES:
        span = f"from {group.level(key, ends[0][key])} to {group.level(key, ends[1][key])}"
        yield from _geometry(group, *ends, 1 if rises else -1, span)


def _geometry(group: Group, before: dict, after: dict, sign: int, span: str) -> Iterator[str]:
    """Theory says that capacity rises when radius, dimension or centre correlation fall."""
    agree: list[str] = []
    oppose: list[str] = []
    still: list[str] = []
    for measure in GEOMETRY:
        change = compare(before, after, [measure], _critical(group, len(GEOMETRY)))
        if change is None:
            continue
        moved = change.sign
        if measure == "center_correlation" and np.isnan(before["center_correlation_se"]):
            difference = change.after - change.before
            moved = int(np.sign(difference) * (abs(difference) > _LEAST_RELATIVE_CHANGE * change.before))
        name, values = TITLES[measure].lower(), f"{number(change.before)} to {number(change.after)}"
        if moved:
            (agree if moved == -sign else oppose).append(
                f"{'higher' if moved > 0 else 'lower'} {name} ({values})"
            )
        else:
            still.append(name)
    if not (agree or oppose or still):
        return
    subject = f"The {'rise' if sign > 0 else 'fall'} {span}"
    text = f"{subject} goes with {listed(agree)}" if agree else f"{subject} is not explained by the geometry"
    text += f", {'despite' if agree else 'and comes despite'} {listed(oppose)}." if oppose else "."
    yield text + (f" There is no clear change in {listed(still, 'or')}." if still else "")


def _control(group: Group, peak: dict, subject: str) -> Iterator[str]:
    cells, twins = group.latest, group.control.loc[group.latest.index]
    critical = _critical(group, len(cells))
    pairs = zip(*(map(with_labelling_noise, rows.to_dict("records")) for rows in (twins, cells)), strict=True)
    changes = [change for twin, cell in pairs if (change := compare(twin, cell, SCORES, critical))]
    peak = with_labelling_noise(peak)
    at_peak = compare(
        with_labelling_noise(group.control.loc[group.peak.name].to_dict()), peak, SCORES, critical
    )

    parts = []
    floor = peak["lower_bound"]
    if group.headline in CAPACITIES and np.isfinite(floor):
        value, error = peak[group.headline], peak[f"{group.headline}_se"]
        relation = times(value, floor) if abs(value - floor) > critical * error else "not clearly apart from"
        parts.append(f"{relation} the floor of 2/M = {number(floor)}")
    if at_peak:
        relation = times(at_peak.after, at_peak.before) if at_peak.sign else "not clearly apart from"
        estimate = f", comparing {TITLES[at_peak.measure].lower()}" * (at_peak.measure != group.headline)
        parts.append(f"{relation} the value with shuffled labels ({number(at_peak.before)}{estimate})")
    text = f"{subject} is {listed(parts)}. " if parts else ""

    n_above = sum(change.sign > 0 for change in changes)
    noun = "cell" if group.varies("step") else "layer"
    if not changes:
        text += "There is no shuffled control to compare with."
    elif not n_above:
        text += "Nothing here shows that the true labels are easier to separate than shuffled ones."
    elif len(changes) > 1:
        text += f"True labels beat shuffled ones in {count(n_above, len(changes), noun)}"
        text += " that can be compared." if len(changes) < len(cells) else "."
    yield text.strip()


def _training(group: Group) -> Iterator[str]:
    """The first epoch against the last, layer by layer."""
    if not group.varies("epoch"):
        return
    cells = group.section("layer", "epoch")
    start, end = cells["epoch"].agg(["min", "max"])
    before, after = (
        {c["layer"]: c for c in cells[cells["epoch"] == e].to_dict("records")} for e in (start, end)
    )
    critical = _critical(group, len(group.latest))
    changes: dict[str, Change] = {
        layer: change
        for layer in after
        if layer in before and (change := compare(before[layer], after[layer], SCORES, critical))
    }
    if not changes:
        return
    name = "capacity" if group.headline in CAPACITIES else "probe accuracy"
    step = f" (at {group.level('step', group.focus['step'])})" if group.varies("step") else ""
    span = f"From {group.level('epoch', start)} to {group.level('epoch', end)}{step}"
    moved = {layer: change for layer, change in changes.items() if change.sign}
    if not moved:
        yield f"{span}, no change in {name} exceeds the errors."
        return
    layer = max(moved, key=lambda key: max(moved[key][1:3]) / max(min(moved[key][1:3]), 1e-12))
    most = moved[layer]
    size = f"{number(most.before)} to {number(most.after)} ({times(most.after, most.before)}"
    size += ")" if most.measure in ("capacity", "probe_accuracy") else f", in {TITLES[most.measure].lower()})"
    if len(changes) == 1:
        yield f"{span}, {name} {'rises' if most.sign > 0 else 'falls'} from {size}."
    else:
        tally = {"rises": 1, "falls": -1}
        counts = {verb: sum(change.sign == sign for change in moved.values()) for verb, sign in tally.items()}
        moves = [f"{verb} in {count(n, len(changes), 'layer')}" for verb, n in counts.items() if n]
        where = group.level("layer", layer)
        yield f"{span}, {name} {listed(moves)}. The largest change is in {where}, from {size}."
    if most.measure in CAPACITIES:
        yield from _geometry(group, before[layer], after[layer], most.sign, "with training")


def _rankings(groups: list[Group]) -> Iterator[str]:
    """The best run against the others, for each labelling that several runs have, or if each has just one."""
    one_each = len({group.run for group in groups}) == len(groups)
    labellings = dict.fromkeys(group.labelling for group in groups)
    for labelling in [""] if one_each and len(labellings) > 1 else labellings:
        rivals = [group for group in groups if (one_each or group.labelling == labelling) and group.headline]
        measure = next((name for name in SCORES if all(pd.notna(run.peak[name]) for run in rivals)), None)
        if len(rivals) < 2 or measure is None:
            continue
        peaks = [(group, group.latest.loc[group.latest[measure].idxmax()].to_dict()) for group in rivals]
        (best, top), *rest = sorted(peaks, key=lambda pair: -pair[1][measure])
        n_cells = sum(len(group.latest) for group in rivals)
        lower: list[str] = []
        level: list[str] = []
        for group, peak in rest:
            critical = critical_value(best.repeats, group.repeats, n_comparisons=n_cells - 1)
            change = compare(peak, top, [measure], critical)
            (lower if change and change.sign else level).append(f"{group.run} ({number(peak[measure])})")
        verdicts = [f"higher than in {listed(lower)}"] * bool(lower)
        verdicts += [f"not clearly apart from {listed(level)}"] * bool(level)
        text = f"The best {TITLES[measure].lower()}{f' for {labelling}' * bool(labelling)} in {best.run} "
        text += f"({number(top[measure])}) is {', and '.join(verdicts)}."
        if len({(peak["n_manifolds"], peak["n_points"]) for _, peak in peaks}) > 1:
            text += " Their numbers of manifolds or points differ, which itself moves the result."
        yield text
