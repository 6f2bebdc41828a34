"""`measure_speech`: how a network's layers untangle the words, speakers or phonemes of a corpus."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

from manicap.capture.reduce import REDUCTIONS
from manicap.data.arrays import Seed, as_generator
from manicap.data.cells import Cell, Cells
from manicap.data.devices import check_device
from manicap.errors import InputError
from manicap.experiments.speech_models import Model, as_items, chosen_layers, open_model
from manicap.experiments.speech_passes import Pass, is_stored, plan_passes, store, stored_cells
from manicap.networks.contract import SpeechNetwork
from manicap.speech.clips import ClipSet
from manicap.speech.corpus import Corpus
from manicap.speech.loading import load_corpus
from manicap.speech.selection import choose_clips, set_name
from manicap.study.analyze import analyze
from manicap.study.results import Results
from manicap.wording import counted

logger = logging.getLogger("manicap")

_UNFINISHED = ".activations"


def measure_speech(
    model: str | Path | SpeechNetwork,
    corpus: str | Path | Corpus,
    *,
    by: str | ClipSet | Iterable[str | ClipSet] = "word",
    alignments: str | Path | None = None,
    speakers: str | Iterable[str] | None = None,
    n_manifolds: int | None = None,
    n_points: int | None = None,
    window: float | None = None,
    only: str | Sequence[str] | None = None,
    repeat_speakers: bool = False,
    layers: str | Iterable[int | str] | None = None,
    reduce: str | Mapping[str, str] | None = None,
    step_ms: float = 100,
    epochs: str | Iterable[float | str] | None = None,
    untrained: bool = False,
    rng: Seed = 0,
    out: str | Path | None = None,
    n_jobs: int | None = None,
    device: str = "auto",
    **options: Any,
) -> Results:
    """Choose clips from a corpus, run a network on them, and measure each layer: `manicap speech`.

    Args:
        model: a Hugging Face name or folder, a checkpoint, a training run's folder, or a network.
        corpus, alignments: as for `speech.load_corpus`, or a corpus that is already loaded.
        by: kinds of manifold or presets, as for `speech.choose_clips`, or sets that it returned.
        speakers: whose speech to use, or "all". By default, those whom a checkpoint was not trained on.
        n_manifolds, n_points, window, only, repeat_speakers: as for `speech.choose_clips`.
        layers: names, patterns, positions from 0, or ranges such as "4-8". By default all.
        reduce: "center", "mean", "flatten" or "steps", or these by set. By default the centre frame, the mean
            over frames for speakers, and the whole layer for a network with a fixed window (a classifier).
        step_ms: how far apart the steps of "steps" are; 0 keeps every frame.
        epochs: which checkpoints of a run to measure, such as [0, "last"]. By default all.
        untrained: add the network with random weights, as epoch 0.
        out: a folder for the results, from which an interrupted run resumes.
        device: "cpu", "cuda" or "cuda:1", for the network and the measures. By default the network runs on
            a GPU if there is one, and `analyze` chooses for itself.
        options: passed to `analyze`, such as `measures`, `control`, `n_draws` and `scheduler`.
    """
    device = check_device(device)
    wanted = _wanted_sets(by, only)
    reduces = _wanted_reductions(reduce, list(wanted))
    if not (isinstance(step_ms, Real) and 0 <= step_ms < float("inf")):
        raise InputError(f"step_ms must be 0 or more milliseconds, but it is {step_ms!r}.")
    seed = rng if isinstance(rng, int) and rng >= 0 else int(as_generator(rng).integers(2**63))
    if not isinstance(corpus, Corpus):
        corpus = load_corpus(corpus, alignments=alignments)
        logger.info(f"{corpus.path}: {corpus.describe()}.")
    elif alignments is not None:
        raise InputError("This corpus is already loaded. Pass alignments to load_corpus instead.")
    opened = open_model(model, epochs=epochs, untrained=untrained, seed=seed)
    layer_names = chosen_layers(opened.network, layers)
    if None in wanted.values():
        corpus = _chosen_speakers(corpus, speakers, opened.heard)
    sizes = {"n_manifolds": n_manifolds, "n_points": n_points, "repeat_speakers": repeat_speakers}
    rules: dict[str, Any] = {"window": opened.network.clip_seconds if window is None else window, **sizes}
    sets = []
    for name, given in wanted.items():
        clip_set = given or choose_clips(corpus, name, only=only, rng=seed, n_jobs=n_jobs, **rules)
        sets.append((clip_set, reduces.get(name) or _usual_reduction(clip_set, opened.network)))
    passes = list(plan_passes(sets, layer_names, step_ms, n_jobs))
    settings = {
        "model": opened.name,
        "corpus": str(corpus.path),
        **{f"{clip_set.name} set": f"{clip_set.describe()}, {how}" for clip_set, how in sets},
        **({"step_unit": "ms"} if any(how == "steps" for _, how in sets) else {}),
        **options.pop("settings", {}),
    }
    return _measure(opened, passes, out, settings=settings, rng=seed, n_jobs=n_jobs, device=device, **options)


def _wanted_sets(by: Any, only: object) -> dict[str, ClipSet | None]:
    """By name, each set that was given, or None for one that is still to be chosen."""
    items = as_items(by)
    wanted = dict(
        (item.name, item) if isinstance(item, ClipSet) else (set_name(item), None) for item in items
    )
    if not wanted or len(wanted) < len(items):
        raise InputError(f"by must name one or more sets, each once, such as word,speaker, but it is {by!r}.")
    if only is not None and len(wanted) > 1:
        raise InputError("only lists the labels of one set, so by must name just one.")
    return wanted


def _wanted_reductions(reduce: str | Mapping[str, str] | None, names: list[str]) -> dict[str, str]:
    """From "mean", "word=steps,speaker=mean" or a dict."""
    if isinstance(reduce, str) and "=" in reduce:
        reduce = {
            name.strip(): how.strip() for name, _, how in (item.partition("=") for item in as_items(reduce))
        }
    chosen = (
        dict(reduce) if isinstance(reduce, Mapping) else dict.fromkeys(names if reduce else (), str(reduce))
    )
    for name, how in chosen.items():
        if how not in REDUCTIONS:
            raise InputError(f"reduce must be one of {', '.join(REDUCTIONS)}, but it is {how!r}.")
        if name not in names:
            raise InputError(f"reduce names the set {name!r}, but the sets are {', '.join(names)}.")
    return chosen


def _usual_reduction(clip_set: ClipSet, network: SpeechNetwork) -> str:
    if network.clip_seconds:
        return "flatten"
    return "mean" if clip_set.kind == "speaker" else "center"


def _chosen_speakers(corpus: Corpus, speakers: str | Iterable[str] | None, heard: frozenset[str]) -> Corpus:
    """Speech that a network was trained on flatters it, so by default it is left out."""
    if speakers is not None:
        return corpus if speakers == "all" else corpus.select(speakers=as_items(speakers))
    unheard = [speaker for speaker in corpus.speakers if speaker not in heard]
    n_heard = len(corpus.speakers) - len(unheard)
    if n_heard and len(unheard) < 2:
        logger.warning(
            f"The network was trained on {n_heard} of these {counted(len(corpus.speakers), 'speaker')}, so "
            "it may have heard these very clips. Another corpus would be a fairer test."
        )
    elif n_heard:
        logger.warning(
            f"Using the {len(unheard)} speakers that the network never heard. "
            f"--speakers all adds the other {n_heard}."
        )
        return corpus.select(speakers=unheard)
    return corpus


def _measure(model: Model, passes: list[Pass], out: str | Path | None, **options: Any) -> Results:
    with ExitStack() as stack:
        if out is None:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manicap-")))
        else:
            scratch = Path(out).expanduser() / _UNFINISHED
        clips = [work.digest() for work in passes]
        weights = [stage.digest() if out else "" for stage in model.stages]
        folders = [
            [_digest(stage.epoch, w, c) for c in clips]
            for stage, w in zip(model.stages, weights, strict=True)
        ]

        def cells() -> Cells:
            found: list[Cell] = []
            for stage, names in zip(model.stages, folders, strict=True):
                network = cache(stage.load)
                for work, name in zip(passes, names, strict=True):
                    sets = " and ".join(reading.name for reading in work.readings)
                    what = f"{len(work.audio):,} {sets} clips" + f" at epoch {stage.epoch or 0:.3g}" * (
                        len(weights) > 1
                    )
                    if is_stored(scratch / name):
                        logger.info(f"Reusing the activations for {what}.")
                    else:
                        logger.info(f"Running the network on {what}.")
                        store(network(), work, scratch / name, options["n_jobs"], options["device"])
                    found += stored_cells(work, scratch / name, stage.epoch)
            order = [reading.name for work in passes for reading in work.readings]
            return Cells(sorted(found, key=lambda cell: order.index(str(cell.key.manifolds))))

        results = analyze(cells, out=out, source=_digest(folders) if out else None, **options)
    shutil.rmtree(scratch, ignore_errors=True)
    return results


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
