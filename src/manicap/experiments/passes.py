"""A model on a dataset: the one path of `manicap speech`, `manicap text` and `manicap images`.

Forward passes are most of the work, so their activations stay on disk until they have been measured. An
interrupted run then repeats no finished pass, and memory is the same for one epoch or fifty.
"""

import hashlib
import inspect
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

import manicap
from manicap.capture.placement import device_of, network_device, placed
from manicap.capture.points import kept_cells
from manicap.capture.tables import spill_folder
from manicap.data.arrays import Seed, as_generator
from manicap.data.cells import Cell, Cells
from manicap.data.devices import check_device
from manicap.study.analyze import analyze
from manicap.study.plan import Plan
from manicap.study.results import Results

_BESIDE_PLAN = inspect.signature(analyze).parameters.keys() - {"rng"}  # options that change no number

logger = logging.getLogger("manicap")

_UNFINISHED = ".activations"


class Stage(NamedTuple):
    """A model at one epoch. `digest` gives text that changes with its weights."""

    epoch: float | None
    load: Callable[[], Any]
    digest: Callable[[], str]


class Pass(NamedTuple):
    """Inputs that go through the model together.

    Attributes
    ----------
    what : str
        For notices, such as "1,000 word clips".
    digest : str
        Text that changes with anything but the weights that changes the activations.
    extract : callable
        Called as `extract(model, **options)`. It calls `manicap.extract` once, and passes the options on.
    arrange : callable, optional
        From the cells that `manicap.extract` gave, the cells to measure. It is called without the model
        when a run resumes.
    """

    what: str
    digest: str
    extract: Callable[..., Cells]
    arrange: Callable[[Cells], Iterable[Cell]] = lambda cells: cells.cells


def measure_model(
    stages: Sequence[Stage],
    passes: Sequence[Pass],
    *,
    out: str | Path | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
    **options: Any,
) -> Results:
    """Run each pass through each stage of a model, and give the cells to `analyze` with its `options`."""
    device = check_device(device)
    keep_features = needs_features(options)
    with ExitStack() as stack:
        if out is None:
            temporary = tempfile.TemporaryDirectory(
                prefix="manicap-", dir=spill_folder(None), ignore_cleanup_errors=True
            )
            scratch = Path(stack.enter_context(temporary))
        else:
            scratch = Path(out).expanduser() / _UNFINISHED
        # Without a folder to resume from, nobody needs the weights' digest, which takes seconds.
        weights = [digest(stage.epoch, stage.digest() if out else "") for stage in stages]

        def activations(stage: Stage, name: str) -> Iterable[Cell]:
            load = cache(stage.load)
            for work in passes:
                folder = scratch / digest(manicap.__version__, name, work.digest, keep_features)
                what = work.what + f" at epoch {stage.epoch or 0:.3g}" * (len(stages) > 1)
                if (found := kept_cells(folder)) is not None:
                    logger.info(f"Reusing the activations for {what}.")
                else:
                    logger.info(f"Running the network on {what}.")
                    with placed(model := load(), _place(model, device), tf32=False):
                        found = work.extract(
                            model, keep_in=folder, keep_features=keep_features, device=device, n_jobs=n_jobs
                        )
                yield from Cells(work.arrange(found)).with_keys(epoch=stage.epoch).cells

        def cells() -> Cells:
            found = [cell for pair in zip(stages, weights, strict=True) for cell in activations(*pair)]
            labellings = list(dict.fromkeys(cell.key.manifolds for cell in found))
            return Cells(sorted(found, key=lambda cell: labellings.index(cell.key.manifolds)))

        source = digest(weights, [work.digest for work in passes]) if out else None
        results = analyze(cells, out=out, source=source, device=device, n_jobs=n_jobs, **options)
    shutil.rmtree(scratch, ignore_errors=True)
    return results


def _place(model: nn.Module, device: str) -> torch.device:
    """A model that its user has put on a GPU stays there."""
    home = device_of(model)
    return home if device == "auto" and home.type != "cpu" else network_device(device)


def given_stages(model: nn.Module, untrained: Callable[[], nn.Module] | None, seed: int) -> list[Stage]:
    """The model as it is, after the same one with the random weights of `untrained()` if that is given."""
    weights = cache(lambda: weights_digest(model))
    if untrained is None:
        return [Stage(None, lambda: model, weights)]
    logger.info("Epoch 0 is the untrained network, and epoch 1 the network as it was given.")
    return [Stage(0, untrained, lambda: f"{seed} {weights()}"), Stage(1, lambda: model, weights)]


def needs_features(options: Mapping[str, Any]) -> bool:
    """Whether these options of `analyze` need a layer's features, where inner products would not do."""
    return any(options.get(name) for name in ("n_features", "normalize", "match", "sampled"))


def checked_plan(options: Mapping[str, Any]) -> Plan:
    """What `analyze` will make of these options. It refuses bad ones before a model is loaded or trained."""
    check_device(options.get("device", "auto"))
    return Plan.checked(options.get("measures"), {n: v for n, v in options.items() if n not in _BESIDE_PLAN})


def as_seed(rng: Seed) -> int:
    """One number for the `rng` option, from which the sample, the weights and the measures all start."""
    return rng if isinstance(rng, int) and rng >= 0 else int(as_generator(rng).integers(2**63))


def digest(*parts: object) -> str:
    """Text that changes when the `repr` of any part does."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def weights_digest(model: nn.Module) -> str:
    """Text that changes with a model's modules and weights."""
    hashed = hashlib.sha256(repr(model).encode())
    for tensor in model.state_dict().values():
        hashed.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()
