"""The rules of section 2.1 that balance words against speakers, scaled to the corpus."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

logger = logging.getLogger("manicap")

_PAPER_CLIPS = 230_357
_FEWEST_CLIPS, _MOST_CLIPS, _FEWEST_PARTNERS, _LARGEST_SHARE = 200, 2000, 50, 0.25


def balance(clips: pd.DataFrame, heads: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """The sorted index of the rows to train on. `clips` has a word and a speaker column.

    Only the classes of `heads` must meet the rules: a word network has no reason to drop a quiet speaker.
    A word's partners are the speakers who say it, and a speaker's are their words.
    """
    # A table of words by speakers has sides that grow with the square root of its cells.
    scale = min(1, math.sqrt(len(clips) / _PAPER_CLIPS))
    rules = [_Rules(clips, head, scale) for head in heads]
    eligible = clips.iloc[rng.permutation(len(clips))]
    while True:
        # Dropping a word can leave a speaker short. But it also frees room under the speakers' caps, so
        # only the worse half of the short classes go at a time, and the caps are then applied afresh.
        kept, size = eligible, None
        while size != len(kept):
            size = len(kept)
            for rule in rules:
                kept = rule.capped(kept)
        n_eligible = len(eligible)
        for rule in rules:
            eligible = eligible[~eligible[rule.head].isin(rule.shortest(eligible, kept))]
        if len(eligible) == n_eligible:
            break
    for rule in rules if len(kept) < len(clips) else []:
        logger.info(
            f"Kept {kept[rule.head].nunique():,} of {clips[rule.head].nunique():,} {rule.head}s and "
            f"{len(kept):,} of {len(clips):,} clips. Each {rule.head} has {rule.fewest_clips} to "
            f"{rule.most_clips:,} clips and at least {rule.fewest_partners} {rule.partner}(s), none dominant."
        )
    return np.sort(kept.index)


class _Rules:
    def __init__(self, clips: pd.DataFrame, head: str, scale: float) -> None:
        self.head, self.partner = head, "speaker" if head == "word" else "word"
        classes = clips.groupby(head)[self.partner]
        sizes, partners = classes.size(), classes.nunique()
        # The bounds on each threshold leave a corpus that was recorded balanced whole, whatever its shape.
        self.fewest_clips = max(1, min(round(_FEWEST_CLIPS * scale), sizes.max() // 2))
        self.fewest_partners = max(1, min(round(_FEWEST_PARTNERS * scale), partners.max() // 2))
        self.most_clips = max(round(_MOST_CLIPS * scale), math.ceil(sizes.median()), self.fewest_clips)
        self.share = max(_LARGEST_SHARE, 2 / partners.max())

    def capped(self, clips: pd.DataFrame) -> pd.DataFrame:
        # A partner's first clips come before anyone's second, so cutting a class keeps it varied.
        take = clips.groupby([self.head, self.partner]).cumcount()
        clips = clips.loc[take.sort_values(kind="stable").index]
        clips = clips[clips.groupby(self.head).cumcount() < self.most_clips]
        allowed = (self.share * clips.groupby(self.head)[self.partner].transform("size")).clip(lower=1)
        return clips[take.loc[clips.index] + 1 <= allowed]

    def shortest(self, eligible: pd.DataFrame, kept: pd.DataFrame) -> pd.Index:
        """The worse half of the eligible classes that have too few clips or partners in `kept`."""
        classes = kept.groupby(self.head)[self.partner]
        fill = np.minimum(classes.size() / self.fewest_clips, classes.nunique() / self.fewest_partners)
        short = pd.Series(fill).reindex(eligible[self.head].unique(), fill_value=0).loc[lambda f: f < 1]
        return short.index[short <= short.median()]
