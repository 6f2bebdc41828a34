"""Choose the clips of a set of manifolds, by the rules of section 3 of the paper's supplement."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.errors import InputError, check_count
from manicap.speech.alignment import has_times
from manicap.speech.clips import LONGEST_CLIP, ClipSet, check_window
from manicap.speech.corpus import Corpus
from manicap.speech.demand import align_for_clips
from manicap.speech.presets import PRESETS
from manicap.speech.sampling import Pools, by_column, by_speaker, by_tier, by_unit
from manicap.speech.text import plain_name, plain_text
from manicap.speech.units import NOUNS, UNITS
from manicap.wording import abridged, counted

logger = logging.getLogger("manicap")

Counts = dict[str, int]  # the clips that each label has

_N_MANIFOLDS, _N_POINTS = 50, 20
_FEWEST_LETTERS = 4
_SPELLINGS = {"phone": "phoneme", "letter": "character", "char": "character", "part-of-speech": "pos"}
_NOUNS = NOUNS | {"column": "values", "tier": "labels"}


def identify_set(by: str, corpus: Corpus) -> tuple[str, str]:
    """The one spelling of what `by` names, and its kind: one of `NOUNS`, "column" or "tier"."""
    typed = plain_name(str(by))
    spellings = (typed, typed.removesuffix("s"), f"{typed}s")
    # The corpus's own parts of speech or phonemes come before those that manicap would work out.
    if typed.removesuffix("s") not in ("word", "speaker"):
        for kind, names in (("column", corpus.columns), ("tier", corpus.tiers)):
            if found := [name for name in spellings if name in names]:
                return found[0], kind
    for name in (spelling.replace("_", "-").replace("parts-", "part-") for spelling in spellings[:2]):
        if (name := _SPELLINGS.get(name, name)) in NOUNS or name in PRESETS:
            return name, PRESETS[name].by if name in PRESETS else name
    own = [*corpus.columns, *corpus.tiers]
    raise InputError(
        f"There are no manifolds by {by!r}. Choose from {', '.join(NOUNS)}; "
        + (
            f"this corpus's {abridged(own, 20)}"
            if own
            else "a column of a manifest or a tier, but this corpus has none"
        )
        + f"; or one of the paper's sets: {', '.join(PRESETS)}."
    )


def usual_n_points(name: str) -> int:
    """The clips of each manifold, in the set of this name."""
    return PRESETS[name].n_points if name in PRESETS else _N_POINTS


def choose_clips(
    corpus: Corpus,
    by: str = "word",
    *,
    n_manifolds: int | None = None,
    n_points: int | None = None,
    window: float | None = None,
    only: Sequence[str] | None = None,
    repeat_speakers: bool = False,
    repeats: int = 1,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> ClipSet:
    """Choose a balanced set of labelled clips, aligning the utterances that it needs if they lack times.

    Parameters
    ----------
    corpus : Corpus
    by : str, default "word"
        "word", "speaker", "phoneme", "character" or "pos" (part of speech); one of `PRESETS`; or the name of
        a column of the manifest or of a tier of the annotations.
    n_manifolds, n_points : int, optional
        By default 50 × 20, or the preset's. A smaller corpus gives the balanced set within those sizes that
        has the most points.
    window : float, optional
        The seconds of a clip, which is centred on its unit. For a column, by default the whole utterance.
    only : sequence of str, optional
        The labels to choose from.
    repeat_speakers : bool, default False
        Let one speaker give several clips of a word or other unit. For a column or a tier they always may.
    repeats : int, default 1
        Give each manifold up to this many times `n_points` clips, if all have as many, for `analyze` to draw
        its repeats from. The labels stay the same.
    rng : int or numpy.random.Generator, default 0
    n_jobs : int, optional
        The number of processes that align.

    Returns
    -------
    ClipSet

    Examples
    --------
    >>> from manicap.speech import Corpus, Utterance
    >>> accents = {"ann": "Irish", "bob": "Irish", "cy": "Welsh", "di": "Welsh"}
    >>> takes = [Utterance(n, f"{n}.wav", n, 3.0, columns={"accent": a}) for n, a in accents.items()]
    >>> mc.speech.choose_clips(Corpus("takes", "manifest", takes), "accent", n_manifolds=2, n_points=2)
    ClipSet(accent: 2 manifolds × 2 utterances)
    """
    name, kind = identify_set(by, corpus)
    preset = PRESETS.get(name)
    listed = _listed(only, kind) if only is not None else list(preset.labels) if preset else []
    n_manifolds = len(listed) or _N_MANIFOLDS if n_manifolds is None else n_manifolds
    n_points = usual_n_points(name) if n_points is None else n_points
    window = (preset.window if preset else _usual_window(corpus, kind)) if window is None else window
    rules = _Rules(
        name,
        kind,
        check_count("n_manifolds", n_manifolds, least=2),
        check_count("n_points", n_points, least=2),
        check_window(window),
        listed,
        corpus.isolated,
        repeat_speakers,
        check_count("repeats", repeats),
    )
    pools, counts, untimed = _find_clips(corpus, rules, as_generator(rng), n_jobs)
    size, labels = rules.choose(counts)
    counts, dropped = rules.eligible(counts)
    if not labels:
        raise InputError(_why_none(corpus, rules, counts, dropped))
    chosen = tuple(clip for label in labels for clip in islice(pools[label], size))
    clip_set = ClipSet(name, kind, rules.window, chosen)

    rare = [label for label, count in counts.items() if count < size]
    dropped[f"with fewer than {size} {rules.counted_things}"] = sorted(rare, key=lambda label: -counts[label])
    dropped["beyond the number asked for"] = sorted(set(counts).difference(labels, rare))
    dropped["without times"] = untimed
    if len(labels) == rules.n_manifolds and size >= rules.n_points:
        logger.info(f"{name}: {clip_set.describe()}.{_left_out(dropped, kind)}")
    else:
        logger.warning(
            f"{name}: {clip_set.describe()}, the largest balanced set within {rules.n_manifolds} × "
            f"{rules.n_points * rules.repeats} that this corpus has.{_left_out(dropped, kind)}"
        )
    _warn_of_lone_speakers(clip_set)
    return clip_set


@dataclass(frozen=True)
class _Rules:
    """What was asked for. `listed` has the labels to choose from, or none if any will do."""

    name: str
    kind: str
    n_manifolds: int
    n_points: int
    window: float
    listed: list[str]
    isolated: bool
    repeat_speakers: bool
    repeats: int

    def eligible(self, found: Counts) -> tuple[Counts, dict[str, list[str]]]:
        """The labels that may become manifolds, and by reason those that may not."""
        if self.listed:
            # TIMIT writes in lower case the phones that ARPAbet dictionaries write in capitals.
            spellings = {label.lower(): label for label in found} | {label: label for label in found}
            matches = {name: spellings.get(name) or spellings.get(name.lower()) for name in self.listed}
            absent = [name for name, label in matches.items() if label is None]
            return {label: found[label] for label in matches.values() if label}, {"not in the corpus": absent}
        long_only = self.kind == "word" and not self.isolated
        short = {label for label in found if long_only and len(label) < _FEWEST_LETTERS}
        counts = {label: count for label, count in found.items() if label not in short}
        return counts, {"of under four letters": sorted(short, key=lambda label: (-found[label], label))}

    def choose(self, found: Counts) -> tuple[int, list[str]]:
        """The points a manifold and the labels of the largest balanced set. Fuller manifolds win a tie."""
        counts, _ = self.eligible(found)
        sizes = sorted((min(count, self.n_points) for count in counts.values()), reverse=True)
        options = [
            (n * size, size, n) for n, size in enumerate(sizes[: self.n_manifolds], 1) if min(n, size) >= 2
        ]
        _, size, n_labels = max(options, default=(0, 0, 0))
        preferred = PRESETS["librispeech-words"].labels if self.kind == "word" else ()
        enough = [label for label, count in counts.items() if count >= size]
        labels = sorted(sorted(enough, key=lambda label: (label not in preferred, -counts[label]))[:n_labels])
        return min([size * self.repeats, *(counts[label] for label in labels)]), labels

    @property
    def counted_things(self) -> str:
        """What a label needs enough of, for messages."""
        if self.kind in ("column", "tier"):
            return "utterances" if self.kind == "column" else "intervals"
        if self.kind == "speaker":
            return "recordings" if self.isolated else f"separate stretches of {self.window:g} s"
        source = "examples" if self.repeat_speakers else "speakers"
        return source if self.isolated else f"{source} in the middle of {self.window:g} s of audio"


def _find_clips(
    corpus: Corpus, rules: _Rules, generator: np.random.Generator, n_jobs: int | None
) -> tuple[Pools, Counts, list[str]]:
    """The clips to take from, the number that each label has, and the utterances that lack the times."""
    kind, most, counts, untimed = rules.kind, rules.n_points * rules.repeats, None, []
    if kind == "speaker":
        pools = by_speaker(corpus, rules.window, most, generator)
    elif kind in ("column", "tier"):
        pools = (by_column if kind == "column" else by_tier)(corpus, rules.name, most, generator)
    else:
        window = 0 if rules.isolated else rules.window  # an isolated word is padded, so it need not fit
        per_speaker = most if rules.repeat_speakers else 1
        if not has_times(corpus, phones=kind == "phoneme"):
            corpus, counts = align_for_clips(
                corpus,
                kind,
                rules.choose,
                window=window,
                per_speaker=per_speaker,
                generator=generator,
                n_jobs=n_jobs,
            )
        pools = by_unit(corpus, kind, window, per_speaker, generator)
        untimed = [u.id for u in corpus.utterances if not (u.phones if kind == "phoneme" else u.words)]
    return pools, counts or {label: len(clips) for label, clips in pools.items()}, untimed


def _listed(only: Sequence[str] | str, kind: str) -> list[str]:
    names = only.split(",") if isinstance(only, str) else map(str, only)
    spelled = (plain_text(name) if kind == "word" else name.strip() for name in names)
    listed = list(dict.fromkeys(filter(None, spelled)))
    if len(listed) < 2:
        raise InputError(f"only must list at least two {_NOUNS[kind]}, but it is {only!r}.")
    return listed


def _usual_window(corpus: Corpus, kind: str) -> float:
    if kind == "column":
        return min(LONGEST_CLIP, math.ceil(max(utterance.duration for utterance in corpus.utterances)))
    if corpus.isolated:
        typical = median(u.speech.end - u.speech.start for u in corpus.utterances)
        return min(LONGEST_CLIP, max(1, round(typical)))
    # Few words of a short sentence have a second on either side, which is why the paper gave TIMIT 1 s.
    brief = median(utterance.duration for utterance in corpus.utterances) < 4
    return 1.0 if brief or kind in ("phoneme", "character", "tier") else 2.0


def _warn_of_lone_speakers(clip_set: ClipSet) -> None:
    """A label that only one speaker has, and who has no other, is the same thing as that voice."""
    pairs = {(clip.label, clip.utterance.speaker) for clip in clip_set.clips}
    n_speakers = Counter(label for label, _ in pairs)
    n_labels = Counter(speaker for _, speaker in pairs)
    lone = sorted(label for label, speaker in pairs if n_speakers[label] == n_labels[speaker] == 1)
    if lone and clip_set.kind != "speaker":
        logger.warning(
            f"{clip_set.name}: only one speaker has each of {abridged(lone, 5)}. "
            "The shuffled control shows how much capacity the voices alone give."
        )


def _left_out(dropped: dict[str, list[str]], kind: str) -> str:
    lines = []
    for reason, labels in dropped.items():
        noun = "utterances" if reason == "without times" else _NOUNS[kind]
        noun = noun if len(labels) > 1 else noun.replace("parts", "part").removesuffix("s")
        lines += [f"\n  Left out {len(labels):,} {noun} {reason}: {abridged(labels, 5)}."] * bool(labels)
    return "".join(lines)


def _why_none(corpus: Corpus, rules: _Rules, counts: Counts, dropped: dict[str, list[str]]) -> str:
    remedies = []
    if not corpus.isolated and rules.kind in NOUNS:
        typical = median(utterance.duration for utterance in corpus.utterances)
        remedies.append(f"a shorter --window (a typical utterance has {typical:.1f} s)")
    if rules.kind in UNITS and not rules.repeat_speakers:
        remedies.append("--repeat-speakers")
    if dropped.get("of under four letters"):
        remedies.append("listing the words with --only")
    usable = sum(count >= 2 for count in counts.values())
    return (
        f"Manifolds by {rules.name} need at least 2 {_NOUNS[rules.kind]} with 2 {rules.counted_things} each, "
        f"but {corpus.path} ({counted(len(corpus.speakers), 'speaker')}) has {usable}. "
        f"Try {', or '.join([*remedies, 'a larger corpus'])}.{_left_out(dropped, rules.kind)}"
    )
