"""A training run's folder: its settings, its checkpoints, and one writer at a time."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from manicap.disk import write_atomically
from manicap.errors import InputError
from manicap.networks.checkpoint import FORMAT, Checkpoint
from manicap.networks.loading import RUN_FILE
from manicap.study.folder import claimed


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run. It can be passed wherever the path of its folder can.

    Examples
    --------
    >>> corpus = mc.speech.generate_corpus("answers", words=["yes", "no"], n_voices=6)
    >>> run = mc.training.train("mlp", corpus, width=0.05, epochs=1, out="run")
    >>> list(run.to_pandas())
    ['epoch', 'loss', 'word_error']
    """

    folder: Path
    checkpoints: tuple[Checkpoint, ...]
    #: The speech that it was tested on, if it hears speech.
    corpus: Path | None = None

    @property
    def errors(self) -> dict[str, float]:
        """The trained network's error rates on held-out data."""
        return self.checkpoints[-1].errors

    def load(self) -> Any:
        """The trained network, in eval mode."""
        return self.checkpoints[-1].load()

    def to_pandas(self) -> pd.DataFrame:
        """A row a checkpoint: its epoch, the training loss in that epoch, and its error rates."""
        return pd.DataFrame([{"epoch": c.epoch, "loss": c.loss, **c.errors} for c in self.checkpoints])

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        formats: Any = {"epoch": "{:g}".format, "loss": "{:.3f}".format}
        formats |= {name: partial(shown, name) for name in self.errors}
        return self.to_pandas().to_string(index=False, formatters=formats, na_rep="")


def shown(name: str, value: float) -> str:
    """An error rate as a percentage, and a perplexity as it is."""
    return f"{value:.1%}" if "error" in name else f"{value:.1f}"


@contextmanager
def opened(folder: str | Path, settings: Mapping[str, Any]) -> Iterator[Path]:
    """Claim a folder that is new, or that holds a run with these very settings."""
    with claimed(folder) as folder:
        if (folder / RUN_FILE).exists():
            if changes := _changes(folder / RUN_FILE, settings):
                raise InputError(
                    f"{folder} holds another run, which is kept. It differs in {'; '.join(changes)}. "
                    "Choose another folder, or delete this one."
                )
        elif any(folder.glob("*.safetensors")):
            raise InputError(f"{folder} already holds networks, but no {RUN_FILE}. Choose another folder.")
        else:
            write_atomically(folder / RUN_FILE, _as_json(settings))
        for unfinished in folder.glob(".*.safetensors.*.partial"):  # of a killed run, and large
            unfinished.unlink()
        yield folder


def joined(folder: str | Path, settings: Mapping[str, Any]) -> Path:
    """The folder that the main process has opened, which must hold this process's run too."""
    folder = Path(folder).expanduser()
    if not (folder / RUN_FILE).exists() or _changes(folder / RUN_FILE, settings):
        raise InputError(
            f"This process does not find its run in {folder}. All the processes need the same folder, "
            "data, options and seed."
        )
    return folder


def _as_json(settings: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **settings}, indent=2) + "\n"


def _changes(path: Path, settings: Mapping[str, Any]) -> list[str]:
    try:
        stored = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        return [f"a {RUN_FILE} that manicap cannot read"]
    return [
        key if key == "data" or isinstance(new, dict | list) else f"{key} ({old} there, {new} now)"
        for key, new in json.loads(_as_json(settings)).items()
        if (old := stored.get(key)) != new
    ]
