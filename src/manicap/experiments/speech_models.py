"""The networks that one MODEL argument stands for: one of them, or a run's checkpoints, by epoch."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from manicap.errors import InputError
from manicap.experiments.passes import Stage, given_stages
from manicap.networks.checkpoint import Checkpoint
from manicap.networks.contract import SpeechNetwork
from manicap.networks.loading import checkpoints, load
from manicap.wording import abridged


@dataclass(frozen=True)
class Model:
    """`network` is the latest stage, and `heard` the speakers that it was trained on, where that is known."""

    name: str
    network: SpeechNetwork
    stages: list[Stage]
    heard: frozenset[str]


def open_model(
    source: str | Path | SpeechNetwork,
    *,
    epochs: str | Iterable[float | str] | None,
    untrained: bool,
    seed: int,
) -> Model:
    if not isinstance(source, str | Path | SpeechNetwork):
        raise InputError(
            f"The model must be a name, a path or a SpeechNetwork, but it is a {type(source).__name__}. "
            "For any other PyTorch model, pass the clips of manicap.speech.choose_clips to manicap.extract."
        )
    saved = [] if isinstance(source, SpeechNetwork) else checkpoints(source)
    if saved:
        chosen = _chosen_epochs(saved, epochs)
        # A run's own first checkpoint is the truest baseline.
        chosen = saved[:1] * (untrained and saved[0].epoch == 0 != chosen[0].epoch) + chosen
        network = chosen[-1].load()
        stages = [Stage(each.epoch, each.load, partial(_file_digest, each.path)) for each in chosen]
    elif epochs is not None:
        raise InputError("epochs chooses among the checkpoints of a training run, and this model has none.")
    else:
        network = source if isinstance(source, SpeechNetwork) else load(source, rng=seed)
        stages = given_stages(network, partial(network.untrained, rng=seed) if untrained else None, seed)
    if not isinstance(network, SpeechNetwork):
        raise InputError(f"{source} does not hear speech. Measure it with manicap.extract.")
    if untrained and stages[0].epoch != 0:
        latest = stages[-1]
        stages.insert(0, Stage(0, partial(network.untrained, rng=seed), lambda: f"{seed} {latest.digest()}"))
    name = type(source).__name__ if isinstance(source, SpeechNetwork) else str(source)
    return Model(name, network, stages, frozenset(saved[-1].training_speakers if saved else ()))


def _chosen_epochs(saved: list[Checkpoint], epochs: str | Iterable[float | str] | None) -> list[Checkpoint]:
    if epochs is None:
        return saved
    by_name = {f"{round(each.epoch, 2):g}": each for each in saved} | {"last": saved[-1]}
    wanted = [item if isinstance(item, str) else f"{round(item, 2):g}" for item in as_items(epochs)]
    if not wanted or not set(wanted) <= by_name.keys():
        raise InputError(
            f"The run has the epochs {', '.join(by_name)}, but you asked for {', '.join(wanted)}."
        )
    return [each for each in saved if any(by_name[name] is each for name in wanted)]


def chosen_layers(network: SpeechNetwork, layers: str | Iterable[int | str] | None) -> list[str]:
    """In order of execution. Each item is a name, a pattern, a position from 0, or a range such as 4-8."""
    names = list(network.time_axes)
    chosen = set()
    for item in map(str, as_items(layers) or [""]) if layers is not None else ["*"]:
        if numbers := re.fullmatch(r"(\d+)(?:-(\d+))?", item):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            matches = names[first : last + 1] if last < len(names) else []
        else:
            matches = [name for name in names if fnmatchcase(name, item)]
        if not matches:
            raise InputError(
                f"The network has no layer {item!r}. Its layers, numbered 0 to {len(names) - 1}, are "
                f"{abridged(names, 40)}."
            )
        chosen.update(matches)
    return [name for name in names if name in chosen]


def as_items(value: object) -> list:
    """An option that is one item, several, or text with commas between them."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
