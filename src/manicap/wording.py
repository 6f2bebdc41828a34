"""Counts and lists short enough for a message."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def abridged(names: Iterable[object], most: int = 12, separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    items = [str(name) for name in names]
    return separator.join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def printable(text: str) -> str:
    """Users' text with nothing that a terminal would obey."""
    return text if text.isprintable() else repr(text)
