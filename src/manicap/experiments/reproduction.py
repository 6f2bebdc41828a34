"""`reproduce`: run the paper's experiments, draw their figures and check their claims."""

import importlib
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from manicap.data.devices import check_device
from manicap.disk import write_atomically
from manicap.errors import InputError, check_choice
from manicap.experiments.lab import SCALES, Lab, Scale
from manicap.experiments.speech_models import as_items
from manicap.report.paper import save
from manicap.study.folder import claimed
from manicap.study.tables import to_csv

logger = logging.getLogger("manicap")

#: Each file of experiments/paper, and the supplement's figures that it makes.
EXPERIMENTS = {
    "theory": [1],
    "error-rate": [2],
    "speaker": [3],
    "multitask": [4],
    "time-steps": [5],
    "epochs": [6],
    "context": [7],
    "probe": [8],
    "shuffled": list(range(9, 19)),
}


def reproduce(
    experiments: str | Iterable[str] | None = None,
    *,
    scale: str | Scale = "small",
    words: str | Path | None = None,
    sentences: str | Path | None = None,
    test: str | Path | Sequence[str | Path] = (),
    noise: str | Path | None = None,
    out: str | Path = "reproduction",
    rng: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """Run some of the paper's experiments, by default all, and return its claims beside what was found.

    Args:
        experiments: names from `EXPERIMENTS`, or figures such as "SM5". "architectures", which is not
            the paper's, compares all the speech networks on `words`.
        scale: "small" trains narrow networks, on generated speech unless corpora are given. "paper" trains
            the full-size ones with the paper's recipes, and needs corpora.
        words, sentences: the corpora that the CNNs and Deep Speech 2 are trained on.
        test: corpora to measure Deep Speech 2 on. By default, the speakers held out from `sentences`.
        noise: a folder of background sounds to train the CNNs over.
        out: gets each experiment's figures and claims, and the networks and studies that they share.
        device: where networks are trained, run and measured, as for `measure_speech`.
    """
    check_device(device)
    names = _chosen(experiments)
    sizes = scale if isinstance(scale, Scale) else SCALES[check_choice("scale", scale, SCALES)]
    tests = [test] if isinstance(test, str | Path) else list(test)
    for path in filter(None, [words, sentences, noise, *tests]):  # now, not after hours of training
        if not Path(path).expanduser().exists():
            raise InputError(f"There is no file or folder {path}.")
    claims = []
    with claimed(out) as folder:
        lab = Lab(folder, sizes, words, sentences, tests, noise, rng, device)
        for number, name in enumerate(names, 1):
            logger.info(f"Experiment {number} of {len(names)}: {name}.")
            module = f"paper.{name.replace('-', '_')}" if name in EXPERIMENTS else name
            outcome = importlib.import_module(f"{__package__}.{module}").run(lab)
            for stem, charts in outcome.figures.items():
                save(charts, folder / f"{stem}.pdf", folder / f"{stem}.png")
            claims.append(pd.DataFrame(outcome.claims).astype({"held": "boolean"}))
            write_atomically(folder / f"{name}.csv", to_csv(claims[-1]))
    logger.info(f"Wrote the figures and the claims in {folder}.")
    return pd.concat(claims, ignore_index=True)


def _chosen(experiments: str | Iterable[str] | None) -> list[str]:
    spellings = {f"sm{figure}": name for name, figures in EXPERIMENTS.items() for figure in figures}
    asked = [str(item).lower().replace("_", "-") for item in as_items(experiments or EXPERIMENTS)]
    names = [*EXPERIMENTS, "architectures"]
    if unknown := [name for name in asked if name not in [*names, *spellings]]:
        raise InputError(
            f"There is no experiment {unknown[0]!r}. Choose from {', '.join(names)}, or SM1 to SM18."
        )
    return list(dict.fromkeys(spellings.get(name, name) for name in asked))
