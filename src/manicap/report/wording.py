"""Numbers and lists as they stand in a sentence."""

from collections.abc import Sequence


def number(value: float) -> str:
    """Three significant digits."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def times(value: float, base: float) -> str:
    """A ratio, with a further digit where it would otherwise read as no change."""
    ratio = value / base if base else float("inf")
    return f"{ratio:.{2 if ratio < 1.3 else 1}f}×"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def count(n: int, total: int, noun: str) -> str:
    if n < total:
        return f"{n:,} of {total:,} {noun}s"
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(n, f"all {n:,} {noun}s")
