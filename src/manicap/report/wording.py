"""Numbers and lists as they stand in a sentence."""

import math
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Context, Decimal

import numpy as np

# Ties round up, as they do in a browser, so that a sentence and a table never show one value two ways.
_THREE_DIGITS = Context(prec=3, rounding=ROUND_HALF_UP)


def number(value: float) -> str:
    """A measured value, to three significant digits or to a whole number."""
    if not math.isfinite(value):
        return "∞" if value > 0 else "unknown"
    if abs(value) >= 100:
        return f"{Decimal(float(value)).to_integral_value(ROUND_HALF_UP):,f}"
    rounded = _THREE_DIGITS.create_decimal_from_float(float(value))
    return f"{rounded:.{max(0, 2 - rounded.adjusted())}f}"


def plain_number(value: float) -> str:
    """A time, an epoch or a count, which is written without an exponent: 12,500 or 0.3333."""
    if value == int(value):
        return f"{int(value):,}"
    digits = max(4, len(str(int(abs(value)))) + 2)
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def span(low: float, high: float) -> str:
    """The range of some counts."""
    return " to ".join(dict.fromkeys(map(plain_number, (low, high))))


def ratio(value: float, low: float, high: float) -> str:
    """A ratio and its interval, with a further decimal where an end would otherwise read as 1."""
    if not math.isfinite(low + high):
        return f"{number(value)}×"
    apart = (n for n in (2, 3) if not {round(low, n), round(high, n)} & {0, 1})
    decimals = next(apart, 4)
    return f"{value:.{decimals}f}×, 95% interval {low:.{decimals}f}–{high:.{decimals}f}"


def listed(items: Sequence[str], most: int = 6) -> str:
    """The items as in "a, b and c". Those after the first `most` are only counted."""
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    joint = "; " if any(", " in item for item in items) else ", "
    return (
        f"{joint.join(items[:-1])}{joint.strip(', ')} and {items[-1]}" if len(items) > 1 else "".join(items)
    )


def plural(noun: str) -> str:
    """A user's key may be any word, so only nouns that we know are inflected."""
    known = ("layer", "step", "epoch", "run", "model", "seed", "session", "subject", "condition")
    return f"{noun}s" if noun in known else f"values of {noun}"


def share(n: int, total: int, noun: str) -> str:
    if n < total:
        return f"{n:,} of {total:,} {plural(noun)}"
    return {1: f"the one {noun}", 2: f"both {plural(noun)}"}.get(n, f"all {n:,} {plural(noun)}")


def in_sentence(title: str) -> str:
    """A title without its opening capital. Abbreviations keep theirs."""
    return title if title[1:2].isupper() else title[:1].lower() + title[1:]


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
