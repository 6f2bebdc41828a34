"""SM9 to SM18: every kind of manifold with its labels shuffled, in mean-field capacity."""

from dataclasses import replace

from manicap.experiments.lab import Lab
from manicap.experiments.outcome import CAPACITY, Claim, Outcome, cells
from manicap.report import charts
from manicap.speech.units import NOUNS


def run(lab: Lab) -> Outcome:
    cnns = [(f"{task} CNN", lab.cnn_study(task), "word") for task in ("word", "speaker", "multitask")]
    recurrent = [(name, results, kind) for name, results in lab.every_kind().items() for kind in NOUNS]
    figures, claims = {}, []
    for figure, network, studies in [("SM9-11", "CNN", cnns), ("SM12-18", "Deep Speech 2", recurrent)]:
        drawn, ratios = [], []
        for name, results, kind in studies:
            table = cells(results, "shuffled", manifolds=kind, epoch="last")
            ratios += (table[CAPACITY] / table.lower_bound).dropna().tolist()
            (chart,) = charts(results, manifolds=kind, epoch=table.epoch.max(), measures=CAPACITY)
            drawn.append(replace(chart, title=f"{name}: {NOUNS[kind]}"))
        figures[f"shuffled-{network.lower().replace(' ', '')}"] = drawn
        claim = f"{network}: shuffled labels give the lower bound (within 20% in every layer)"
        found = f"{min(ratios):.2f} to {max(ratios):.2f} times the bound, over {len(ratios)} cells"
        claims.append(Claim(figure, claim, found, 0.8 < min(ratios) <= max(ratios) < 1.2))
    return Outcome(figures, claims)
