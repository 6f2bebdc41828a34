"""Saying how windows and sessions were made: to the user now, and to the readers of a paper's methods."""

import logging
from typing import Any

from manicap.errors import InputError
from manicap.files.recordings.cells import Population
from manicap.files.recordings.pooling import common_counts
from manicap.files.request import Request
from manicap.files.variable import listed
from manicap.wording import abridged, counted

logger = logging.getLogger("manicap")


def tell_windows_and_pools(populations: list[Population]) -> None:
    for text in dict.fromkeys(_time(each) for each in populations if each.recordings[0].time):
        logger.info("%s", text)
    alone = {
        each.recordings[0].variable.name for each in populations if not each.recordings[0].variable.session
    }
    if len({name[1:] for name in alone if name[1:]}) < sum(len(name) > 1 for name in alone):
        logger.info("Some arrays share a name. If they are one area in several sessions, pass --sessions.")
    if pooled := [each for each in populations if each.matched and not each.label_at]:
        logger.info(
            "Pooled: %s.", listed({each.recordings[0].variable: _pooled_size(each) for each in pooled})
        )


def _time(population: Population) -> str:
    first, steps = population.recordings[0], population.steps
    assert first.time
    roles = {first.axes[0]: "trials", first.time.axis: "time"}
    axes = " × ".join(roles.get(axis, "units") for axis in range(len(first.variable.shape)))
    unit = f" {first.time.unit}".rstrip()
    width = f" of {first.time.width:g}{unit}" if first.time.width else ""
    centers = f"{steps[0]:g}" + f" to {steps[-1]:g}" * (len(steps) > 1)
    advice = "" if unit else " The file gives no unit: state it with --time-unit."
    text = f"Read as {axes}: {counted(len(steps), 'window')}{width}, centered on {centers}{unit}.{advice}"
    return text.replace("of 1 bins", "of 1 bin")


def _pooled_size(population: Population) -> str:
    recordings, title = population.recordings, population.recordings[0].variable.title
    conditions = [population.conditions(at, each.own_rows) for at, each in enumerate(recordings)]
    counts = common_counts(conditions)
    lost = sorted({each for some in conditions for each in some if all(each)} - counts.keys())
    lacking = [
        each.variable.session
        for each, some in zip(recordings, conditions, strict=True)
        if set(lost) - set(some)
    ]
    shown = abridged((repr(" & ".join(each)) for each in lost), 5)
    cause = f"{shown}, for lack of trials in {abridged(lacking, 5)}"
    if len(counts) < 2:
        raise InputError(f"The sessions of {title!r} cannot be pooled. They would lose {cause}.")
    if lost:
        logger.warning("Left out of pooled %r: %s.", title, cause)
    n_trials, fewest = min(
        (len(some), each.variable.session) for each, some in zip(recordings, conditions, strict=True)
    )
    limit = f", as {fewest} has only {n_trials:,} trials" * (2 * n_trials < max(map(len, conditions)))
    return counted(sum(counts.values()), "pseudo-trial") + limit


def settings(populations: list[Population], request: Request) -> dict[str, Any]:
    """The unit of `step`, and the sentences that a methods paragraph needs."""
    recordings = [each for population in populations for each in population.recordings]
    times = [each.time for each in recordings if each.time]
    if len(units := {time.unit for time in times}) > 1:
        raise InputError(f"The times are in different units, {sorted(units)}. Read each kind on its own.")
    sentences, unit = [], f" {''.join(units)}".rstrip()
    widths = {f"{time.width or 0:g}" for time in times}
    if any(each.variable.bins for each in recordings):
        if len(widths) > 1:
            raise InputError(
                "The sessions' trials differ in length. Give the milliseconds, as in --span 0,500."
            )
        sentences.append(f"Responses were aligned to each trial's {request.align or 'start_time'}.")
    if len(widths) == 1 and widths != {"0"}:
        stride = f", moved in steps of {request.stride:g}{unit}" if request.stride else ""
        sentences.append(
            f"Responses were summed in windows of {widths.pop()}{unit or ' time units'}{stride}."
        )
    sessions = counted(len({each.variable.session for each in recordings}), "session")
    if populations[0].matched:
        names = [
            *dict.fromkeys(each.labelling or "label" for each in recordings),
            *filter(None, [request.groups]),
        ]
        sentences.append(
            f"The units of {sessions} were pooled into a pseudo-population by pairing trials of the same "
            f"{' and '.join(names)} at random, anew in each repeat and with no trial used twice."
        )
    elif recordings[0].variable.session:
        sentences.append(f"Each of {sessions} was measured on its own.")
    found = {"step_unit": unit.strip(), "data_method": " ".join(sentences)}
    return {name: value for name, value in found.items() if value}
