"""`measure_speech`: how a network's layers untangle the words, speakers or phonemes of a corpus."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from manicap.data.arrays import Seed
from manicap.errors import InputError
from manicap.experiments.passes import as_seed, checked_plan, measure_model
from manicap.experiments.speech_models import as_items, chosen_layers, open_model
from manicap.experiments.speech_passes import Reading, plan_passes
from manicap.networks.contract import SpeechNetwork
from manicap.speech.clips import ClipSet
from manicap.speech.corpus import Corpus
from manicap.speech.loading import load_corpus
from manicap.speech.selection import choose_clips, identify_set, usual_n_points
from manicap.study.results import Results
from manicap.wording import counted

logger = logging.getLogger("manicap")

_REDUCTIONS = ("center", "mean", "flatten", "steps")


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

    Where the labels are not the speakers, each clip's speaker is its group.

    Parameters
    ----------
    model : str, Path or SpeechNetwork
        A Hugging Face name or folder, a checkpoint, a training run's folder, or a network.
    corpus, alignments
        As for `speech.load_corpus`; or a corpus that is already loaded.
    by : str, ClipSet or sequence of these, default "word"
        Kinds of manifold, presets, columns or tiers, as for `speech.choose_clips`; or sets that it returned.
    speakers : str or sequence of str, optional
        Whose speech to use, or "all". By default, those whom a checkpoint was not trained on.
    n_manifolds, n_points, window, only, repeat_speakers
        As for `speech.choose_clips`.
    layers : str or sequence, optional
        Names, patterns, positions from 0, or ranges such as "4-8". By default all.
    reduce : str or dict, optional
        "center", "mean", "flatten" or "steps", or these by set. By default the centre frame; the mean over
        frames for speakers and columns; and the whole layer for a network with a fixed window (a classifier).
    step_ms : float, default 100
        How far apart the steps of "steps" are. 0 keeps every frame.
    epochs : str or sequence, optional
        Which checkpoints of a run to measure, such as [0, "last"]. By default all.
    untrained : bool, default False
        Add the network with random weights, as epoch 0.
    rng : int or numpy.random.Generator, default 0
        Chooses the clips, the random weights and the draws of the measures.
    out : str or Path, optional
        A folder for the results, from which an interrupted run resumes.
    n_jobs : int, optional
        The number of threads. By default every core.
    device : str, default "auto"
        "cpu", "cuda" or "cuda:1", for the network and the measures. By default the network runs on a GPU if
        there is one, and `analyze` chooses for itself.
    **options
        Any other option of `analyze`, such as `measures`, `repeats` and `n_permutations`. With `repeats`,
        the network hears up to that many times the clips, and each repeat draws `n_points` of them.

    Returns
    -------
    Results
        With the keys `manifolds` (the set) and `layer`, and where they apply `step` and `epoch`.

    Examples
    --------
    >>> model, corpus = "facebook/wav2vec2-base-960h", "common_voice/en"
    >>> mc.experiments.measure_speech(model, corpus, by="word,accent")  # doctest: +SKIP
    """
    n_repeats = checked_plan({**options, "device": device}).n_repeats  # before anything slow
    if not (isinstance(step_ms, Real) and 0 <= step_ms < float("inf")):
        raise InputError(f"step_ms must be 0 or more milliseconds, but it is {step_ms!r}.")
    seed = as_seed(rng)
    if not isinstance(corpus, Corpus):
        corpus = load_corpus(corpus, alignments=alignments)
        logger.info(f"{corpus.path}: {corpus.describe()}.")
    elif alignments is not None:
        raise InputError("This corpus is already loaded. Pass alignments to load_corpus instead.")
    wanted = _wanted_sets(by, only, corpus)
    reduces = _wanted_reductions(reduce, list(wanted), corpus)
    opened = open_model(model, epochs=epochs, untrained=untrained, seed=seed)
    layer_names = chosen_layers(opened.network, layers)
    if None in wanted.values():
        corpus = _chosen_speakers(corpus, speakers, opened.heard)
    sizes = {"n_manifolds": n_manifolds, "n_points": n_points, "repeat_speakers": repeat_speakers}
    rules: dict[str, Any] = {"window": opened.network.clip_seconds if window is None else window, **sizes}
    # Without another size to sample, each repeat takes n_points clips of each manifold from a larger set.
    draws_clips = n_repeats > 1 and not (options.get("match") or options.get("n_features"))
    if draws_clips:
        rules["repeats"] = n_repeats
    readings = []
    for name, given in wanted.items():
        clip_set = given or choose_clips(corpus, name, only=only, rng=seed, n_jobs=n_jobs, **rules)
        readings.append(Reading(clip_set, reduces.get(name) or _usual_reduction(clip_set, opened.network)))
        groups = " Its speaker is its group." if clip_set.groups else ""
        logger.info(f"{name}: a point is {readings[-1].describe()}.{groups}")
    if draws_clips:
        sets = [reading.clip_set for reading in readings]
        options["n_points"] = min(min(n_points or usual_n_points(each.name), each.n_points) for each in sets)
    passes = list(plan_passes(readings, opened.network, layer_names, step_ms, n_jobs))
    settings = {
        "model": opened.name,
        "corpus": str(corpus.path),
        **{f"{r.clip_set.name} set": f"{r.clip_set.describe()}; a point is {r.describe()}" for r in readings},
        **({"step_unit": "ms"} if any(how == "steps" for _, how in readings) else {}),
        **options.pop("settings", {}),
    }
    return measure_model(
        opened.stages, passes, out=out, settings=settings, rng=seed, n_jobs=n_jobs, device=device, **options
    )


def _wanted_sets(by: Any, only: object, corpus: Corpus) -> dict[str, ClipSet | None]:
    """By name, each set that was given, or None for one that is still to be chosen."""
    items = as_items(by)
    wanted = dict(
        (item.name, item) if isinstance(item, ClipSet) else (identify_set(item, corpus)[0], None)
        for item in items
    )
    if not wanted or len(wanted) < len(items):
        raise InputError(f"by must name one or more sets, each once, such as word,speaker, but it is {by!r}.")
    if only is not None and len(wanted) > 1:
        raise InputError("only lists the labels of one set, so by must name just one.")
    return wanted


def _wanted_reductions(
    reduce: str | Mapping[str, str] | None, names: list[str], corpus: Corpus
) -> dict[str, str]:
    """From "mean", "word=steps,speaker=mean" or a dict."""
    if isinstance(reduce, str) and "=" in reduce:
        reduce = {
            name.strip(): how.strip() for name, _, how in (item.partition("=") for item in as_items(reduce))
        }
    chosen = (
        dict(reduce) if isinstance(reduce, Mapping) else dict.fromkeys(names if reduce else (), str(reduce))
    )
    chosen = {name if name in names else identify_set(name, corpus)[0]: how for name, how in chosen.items()}
    for name, how in chosen.items():
        if how not in _REDUCTIONS:
            raise InputError(f"reduce must be one of {', '.join(_REDUCTIONS)}, but it is {how!r}.")
        if name not in names:
            raise InputError(f"reduce names the set {name!r}, but the sets are {', '.join(names)}.")
    return chosen


def _usual_reduction(clip_set: ClipSet, network: SpeechNetwork) -> str:
    if network.clip_seconds:
        return "flatten"
    return "mean" if clip_set.kind in ("speaker", "column") else "center"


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
