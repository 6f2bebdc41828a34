"""`reproduce`: run the paper's experiments, draw their figures and check their claims."""

import importlib
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from manicap.data.devices import check_device
from manicap.disk import write_atomically
from manicap.errors import InputError, check_choice, check_count
from manicap.experiments.lab import SCALES, Lab, Labs, Scale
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
_WITH_ANY_MODEL = ("theory", "time-steps", "context", "probe", "shuffled")


def reproduce(
    experiments: str | Iterable[str] | None = None,
    *,
    scale: str | Scale = "small",
    words: str | Path | None = None,
    sentences: str | Path | None = None,
    test: str | Path | Sequence[str | Path] = (),
    noise: str | Path | None = None,
    model: str | Path | None = None,
    seeds: int = 3,
    out: str | Path = "reproduction",
    rng: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """Run the paper's experiments, draw their figures, and test its claims.

    Parameters
    ----------
    experiments : str or sequence of str, optional
        Names from `EXPERIMENTS`, or figures such as "SM5". By default all. "architectures", which is not the
        paper's, compares all the speech networks on `words`, with the first seed.
    scale : {"small", "paper"} or Scale, default "small"
        "small" trains narrow networks, on generated speech unless corpora are given. "paper" trains the
        full-size ones with the paper's recipes, and needs corpora.
    words, sentences : str or Path, optional
        The corpora that the CNNs and Deep Speech 2 are trained on.
    test : str, Path or sequence of these, optional
        Corpora to measure Deep Speech 2 on. By default, the speakers held out from `sentences`.
    noise : str or Path, optional
        A folder of background sounds to train the CNNs over.
    model : str or Path, optional
        A pretrained model to measure on `test` in place of Deep Speech 2, in the experiments that train
        nothing else: theory, time-steps, context, probe and shuffled.
    seeds : int, default 3
        How many times to do everything, with the seeds `rng`, `rng` + 1 and so on. Each is one observation.
        With one, the tests cover the choice of clips but not the luck of training.
    out : str or Path, default "reproduction"
        Gets each experiment's figures and claims, and each seed's networks and studies.
    rng : int, default 0
    device : str, default "auto"
        Where networks are trained, run and measured, as for `measure_speech`.

    Returns
    -------
    DataFrame
        A row for each claim: its `figure`, the `claim`, what was `found`, and the `verdict`, which is "held",
        "contradicted" or "undecided".

    Examples
    --------
    >>> from manicap.experiments import reproduce
    >>> reproduce("SM3", words="speech_commands/")  # doctest: +SKIP
    """
    check_device(device)
    names = _chosen(experiments or (_WITH_ANY_MODEL if model else EXPERIMENTS))
    first_seed, seeds = check_count("rng", rng, least=0), check_count("seeds", seeds)
    sizes = scale if isinstance(scale, Scale) else SCALES[check_choice("scale", scale, SCALES)]
    tests = [test] if isinstance(test, str | Path) else list(test)
    for path in filter(None, [words, sentences, noise, *tests]):  # now, not after hours of training
        if not Path(path).expanduser().exists():
            raise InputError(f"There is no file or folder {path}.")
    if model and not (tests and set(names) <= set(_WITH_ANY_MODEL)):
        raise InputError(
            f"A pretrained model needs a corpus (--test), and serves {', '.join(_WITH_ANY_MODEL)}."
        )
    claims = []
    with claimed(out) as folder:
        pretrained = str(model) if model else None
        labs = Labs(
            Lab(folder / f"seed-{seed}", sizes, words, sentences, tests, noise, pretrained, seed, device)
            for seed in range(first_seed, first_seed + seeds)
        )
        for number, name in enumerate(names, 1):
            logger.info(f"Experiment {number} of {len(names)}: {name}.")
            module = f"paper.{name.replace('-', '_')}" if name in EXPERIMENTS else name
            outcome = importlib.import_module(f"{__package__}.{module}").run(labs)
            for stem, charts in outcome.figures.items():
                save(charts, folder / f"{stem}.pdf", folder / f"{stem}.png")
            claims.append(pd.DataFrame(outcome.claims))
            write_atomically(folder / f"{name}.csv", to_csv(claims[-1]))
    logger.info(f"Wrote the figures and the claims in {folder}.")
    return pd.concat(claims, ignore_index=True)


def _chosen(experiments: str | Iterable[str]) -> list[str]:
    spellings = {f"sm{figure}": name for name, figures in EXPERIMENTS.items() for figure in figures}
    asked = [str(item).lower().replace("_", "-") for item in as_items(experiments)]
    names = [*EXPERIMENTS, "architectures"]
    if unknown := [name for name in asked if name not in [*names, *spellings]]:
        raise InputError(
            f"There is no experiment {unknown[0]!r}. Choose from {', '.join(names)}, or SM1 to SM18."
        )
    return list(dict.fromkeys(spellings.get(name, name) for name in asked))
