"""SM9 to SM18: every kind of manifold with its labels shuffled, in mean-field capacity."""

from dataclasses import replace

import pandas as pd

from manicap.experiments.lab import Labs
from manicap.experiments.outcome import CAPACITY, Claim, Outcome, gap, gap_over_seeds, levels
from manicap.experiments.paper.speaker import by_task
from manicap.report import Chart, charts
from manicap.speech.units import NOUNS
from manicap.study.results import Results

_MARGIN = 1.2


def run(labs: Labs) -> Outcome:
    figures, claims = {}, []
    if labs[0].model is None:
        cnns = by_task(labs, "word", "speaker", "multitask")
        studies = [(f"{task} CNN", results, "word") for task, results in cnns.items()]
        figures["shuffled-cnn"], claim = _controls("SM9-11", "CNN", studies)
        claims.append(claim)
    kinds = labs[0].scale.kinds
    studies = [(name, results, kind) for name, results in labs.every_kind().items() for kind in kinds]
    figures["shuffled-recognizer"], claim = _controls("SM12-18", labs[0].model or "Deep Speech 2", studies)
    return Outcome(figures, [*claims, claim])


def _controls(
    figure: str, network: str, studies: list[tuple[str, Results, str]]
) -> tuple[list[Chart], Claim]:
    drawn, tables = [], []
    for name, results, kind in studies:
        table, last = results.to_pandas(), max(levels(results, "epoch"), default=None)
        chosen = (table.control == "shuffled") & (table.manifolds == kind)
        tables.append(table[chosen if last is None else chosen & (table.epoch == last)])
        found = charts(results, manifolds=kind, epoch=last, measures=CAPACITY)
        drawn += [replace(chart, title=f"{name}: {NOUNS[kind]}") for chart in found]
    table = pd.concat(tables, ignore_index=True).dropna(subset=CAPACITY)
    ratios = table[CAPACITY] / table.lower_bound
    worst = gap_over_seeds(gap(table[CAPACITY], table.lower_bound).groupby(table.seed).max())
    return drawn, Claim(
        figure,
        f"{network}: shuffled labels give the lower bound (within 20% in every layer)",
        f"{ratios.min():.2f} to {ratios.max():.2f} times it in {len(table)} cells; widest gap {worst}",
        worst.between(0, _MARGIN),
    )
