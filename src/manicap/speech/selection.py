"""Choose the clips of a set of manifolds, by the rules of section 3 of the paper's supplement."""

import logging
from collections.abc import Sequence
from itertools import islice
from statistics import median

from manicap.data.arrays import Seed, as_generator
from manicap.errors import InputError, check_count
from manicap.speech.alignment import align
from manicap.speech.clips import ClipSet, check_window
from manicap.speech.corpus import Corpus
from manicap.speech.presets import PRESETS
from manicap.speech.sampling import Pools, by_speaker, by_unit
from manicap.speech.text import plain_text
from manicap.speech.units import NOUNS
from manicap.wording import abridged, counted

logger = logging.getLogger("manicap")

_N_MANIFOLDS, _N_POINTS = 50, 20
_FEWEST_LETTERS = 4
_SPELLINGS = {"phone": "phoneme", "letter": "character", "char": "character", "part-of-speech": "pos"}


def set_name(by: str) -> str:
    """The one spelling of a kind of manifold or a preset."""
    typed = str(by).strip().lower().replace("_", "-").replace(" ", "-").replace("parts-", "part-")
    for name in (typed, typed.removesuffix("s")):
        if name in NOUNS or name in PRESETS or name in _SPELLINGS:
            return _SPELLINGS.get(name, name)
    raise InputError(
        f"There are no manifolds by {by!r}. Choose from {', '.join(NOUNS)}, "
        f"or one of the paper's sets: {', '.join(PRESETS)}."
    )


def choose_clips(
    corpus: Corpus,
    by: str = "word",
    *,
    n_manifolds: int | None = None,
    n_points: int | None = None,
    window: float | None = None,
    only: Sequence[str] | None = None,
    repeat_speakers: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> ClipSet:
    """Manifolds by word, speaker, phoneme, character or pos (part of speech), or by one of `PRESETS`.

    The set is `n_manifolds` × `n_points` (50 × 20, or the preset's), or else the balanced set within those
    sizes that has the most points. A clip is `window` seconds centred on its unit, and lies inside its
    utterance unless words are isolated. Each clip of a manifold has another speaker, unless
    `repeat_speakers`; a speaker's own clips do not overlap. `only` lists the labels to choose from.
    """
    name = set_name(by)
    preset = PRESETS.get(name)
    kind = preset.by if preset else name
    listed = _listed(only, kind) if only is not None else list(preset.labels) if preset else []
    n_manifolds = len(listed) or _N_MANIFOLDS if n_manifolds is None else n_manifolds
    n_points = (preset.n_points if preset else _N_POINTS) if n_points is None else n_points
    asked = check_count("n_manifolds", n_manifolds, least=2), check_count("n_points", n_points, least=2)
    window = (preset.window if preset else _usual_window(corpus, kind)) if window is None else window
    window, generator, padded = check_window(window), as_generator(rng), corpus.isolated

    if kind == "speaker":
        found = by_speaker(corpus, window, n_points, generator)
    else:
        corpus = align(corpus, phones=kind == "phoneme", n_jobs=n_jobs)
        found = by_unit(corpus, kind, 0 if padded else window, n_points if repeat_speakers else 1, generator)
    pools, dropped = _eligible(found, listed, kind == "word" and not padded)
    rule = _rule(kind, window, padded, repeat_speakers)
    size, labels = _balanced(pools, *asked, preferred=PRESETS["librispeech-words"].labels * (kind == "word"))
    if not labels:
        raise InputError(_why_none(corpus, name, kind, pools, rule, dropped))

    chosen = tuple(clip for label in labels for clip in islice(pools[label], size))
    clip_set = ClipSet(name, kind, window, chosen)
    rare = [label for label, clips in pools.items() if len(clips) < size]
    dropped[f"with fewer than {size} {rule}"] = sorted(rare, key=lambda label: -len(pools[label]))
    dropped["beyond the number asked for"] = sorted(set(pools).difference(labels, rare))
    if kind != "speaker":
        dropped["without times"] = [
            u.id for u in corpus.utterances if not (u.phones if kind == "phoneme" else u.words)
        ]
    if (len(labels), size) == asked:
        logger.info(f"{name}: {clip_set.describe()}.{_left_out(dropped, kind)}")
    else:
        logger.warning(
            f"{name}: {clip_set.describe()}, the largest balanced set within {asked[0]} × {asked[1]} that "
            f"this corpus has.{_left_out(dropped, kind)}"
        )
    return clip_set


def _listed(only: Sequence[str] | str, kind: str) -> list[str]:
    names = only.split(",") if isinstance(only, str) else map(str, only)
    spelled = (plain_text(name) if kind == "word" else name.strip() for name in names)
    listed = list(dict.fromkeys(filter(None, spelled)))
    if len(listed) < 2:
        raise InputError(f"only must list at least two {NOUNS[kind]}, but it is {only!r}.")
    return listed


def _usual_window(corpus: Corpus, kind: str) -> float:
    if corpus.isolated:
        return min(30, max(1, round(median(u.speech.end - u.speech.start for u in corpus.utterances))))
    # Few words of a short sentence have a second on either side, which is why the paper gave TIMIT 1 s.
    brief = median(utterance.duration for utterance in corpus.utterances) < 4
    return 1.0 if brief or kind in ("phoneme", "character") else 2.0


def _eligible(found: Pools, listed: list[str], long_only: bool) -> tuple[Pools, dict[str, list[str]]]:
    """The labels that may become manifolds, and by reason those that may not."""
    if listed:
        # TIMIT writes in lower case the phones that ARPAbet dictionaries write in capitals.
        spellings = {label.lower(): label for label in found} | {label: label for label in found}
        matches = {name: spellings.get(name) or spellings.get(name.lower()) for name in listed}
        absent = [name for name, label in matches.items() if label is None]
        return {label: found[label] for label in matches.values() if label}, {"not in the corpus": absent}
    short = {label for label in found if long_only and len(label) < _FEWEST_LETTERS}
    pools = {label: clips for label, clips in found.items() if label not in short}
    return pools, {"of under four letters": sorted(short, key=lambda label: (-len(found[label]), label))}


def _balanced(
    pools: Pools, n_manifolds: int, n_points: int, *, preferred: Sequence[str]
) -> tuple[int, list[str]]:
    """The points a manifold and the labels of the largest balanced set. A tie goes to fuller manifolds."""
    counts = sorted((min(len(clips), n_points) for clips in pools.values()), reverse=True)[:n_manifolds]
    options = [(count * size, size, count) for count, size in enumerate(counts, 1) if min(count, size) >= 2]
    _, size, count = max(options, default=(0, 0, 0))
    enough = [label for label, clips in pools.items() if len(clips) >= size]
    return size, sorted(
        sorted(enough, key=lambda label: (label not in preferred, -len(pools[label])))[:count]
    )


def _rule(kind: str, window: float, padded: bool, repeat_speakers: bool) -> str:
    if kind == "speaker":
        return "recordings" if padded else f"separate stretches of {window:g} s"
    source = "examples" if repeat_speakers else "speakers"
    return source if padded else f"{source} in the middle of {window:g} s of audio"


def _left_out(dropped: dict[str, list[str]], kind: str) -> str:
    lines = []
    for reason, labels in dropped.items():
        noun = "utterances" if reason == "without times" else NOUNS[kind]
        noun = noun if len(labels) > 1 else noun.replace("parts", "part").removesuffix("s")
        lines += [f"\n  Left out {len(labels):,} {noun} {reason}: {abridged(labels, 5)}."] * bool(labels)
    return "".join(lines)


def _why_none(
    corpus: Corpus,
    name: str,
    kind: str,
    pools: Pools,
    rule: str,
    dropped: dict[str, list[str]],
) -> str:
    remedies = []
    if not corpus.isolated:
        typical = median(utterance.duration for utterance in corpus.utterances)
        remedies.append(f"a shorter --window (a typical utterance has {typical:.1f} s)")
    if kind != "speaker" and rule.startswith("speakers"):
        remedies.append("--repeat-speakers")
    if dropped.get("of under four letters"):
        remedies.append("listing the words with --only")
    usable = sum(len(clips) >= 2 for clips in pools.values())
    return (
        f"Manifolds by {name} need at least 2 {NOUNS[kind]} with 2 {rule} each, but {corpus.path} "
        f"({counted(len(corpus.speakers), 'speaker')}) has {usable}. "
        f"Try {', or '.join([*remedies, 'a larger corpus'])}."
        f"{_left_out(dropped, kind)}"
    )
