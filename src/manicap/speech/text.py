"""Transcripts and labels in one spelling."""

import re
import unicodedata
from functools import lru_cache

# Aligners' marks for noise and unknown words: <unk>, [laughter], {SL}, !SIL, +NSN+.
_MARK = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|^!sil$|^\+\S+\+$")
_SILENCE = {"", "sil", "sp", "spn", "h#"}


def plain_text(text: str) -> str:
    """Lower-case words between single spaces. Punctuation survives only inside a word, as in "don't"."""
    text = _MARK.sub(" ", unicodedata.normalize("NFC", text).lower().replace("’", "'"))
    return " ".join(filter(None, map(_trim, text.replace("--", " ").replace("—", " ").split())))


@lru_cache(maxsize=1 << 16)
def _trim(word: str) -> str:
    return word.strip(
        "".join(letter for letter in word if unicodedata.category(letter).startswith(("P", "Cc", "Cf")))
    )


@lru_cache(maxsize=1 << 16)
def plain_word(label: str) -> str:
    """An aligner's word without its pronunciation number; empty for silence and noise."""
    word = plain_text(re.sub(r"\(\d+\)$", "", label.strip()))
    return "" if word in _SILENCE else word


@lru_cache(maxsize=1 << 12)
def plain_phone(label: str) -> str:
    """A phone without its stress or Kaldi's position mark; empty for silence and noise.

    Letter case is kept, since it tells phones apart in SAMPA. So are TIMIT's closures and pauses.
    """
    phone = re.sub(r"_[BIES]$", "", unicodedata.normalize("NFC", label.strip())).lstrip("ˈˌ")
    if phone.lower() in _SILENCE or _MARK.fullmatch(phone.lower()):
        return ""
    return re.sub(r"(?<=^[AEIOU][A-Z])[012]$", "", phone)


def plain_label(label: str) -> str:
    """A label of any other tier, as it was written. Case and punctuation matter in tones such as !H*."""
    return " ".join(unicodedata.normalize("NFC", label).split())


@lru_cache(maxsize=1 << 10)
def plain_name(name: str) -> str:
    """The name of a column or a tier in lower case, with _ for whatever parts its words."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")
