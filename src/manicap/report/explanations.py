"""Sentences on why two cells differ: what the geometry of their manifolds did meanwhile."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from manicap.measures.declaration import Value
from manicap.report.courses import ratio_of
from manicap.report.view import View, varying
from manicap.report.wording import in_sentence, listed, number

# Pair capacity is the product of these terms: utility × (1 + radius⁻²) / dimension.
_TERMS: dict[str, Callable[[float], float]] = {
    "pair_dimension": lambda dimension: 1 / dimension,
    "pair_radius": lambda radius: 1 + 1 / radius**2,
    "pair_utility": lambda utility: utility,
}


def explanations(view: View, key: str, pair: Any) -> Iterator[str]:
    """What accounts for one claimed difference in the headline. Only rows of `differences` are changes."""
    if view.explained is None:
        return
    found = view.differences
    found = found[(found["first_row"] == pair.first_row) & (found["second_row"] == pair.second_row)]
    claims = {
        row.value: row
        for row in found[["value", "first_row", "second_row", "ratio", "low", "high"]].itertuples()
    }
    # Names have no order, so there the account runs from the lower cell to the higher, as the claim did.
    start, end = (pair.first_row, pair.second_row) if view.is_ordered(key) else (pair.lower, pair.higher)
    before, after = view.cells.loc[start], view.cells.loc[end]
    others = [name for name in varying(view.cells.loc[[start, end]], view.keys) if name != key]
    ends = (f"{view.place(cell, [key])} {view.at(cell, others)}".strip() for cell in (before, after))
    opening = f"From {' to '.join(ends)}"

    def change(value: Value) -> str:
        verb = "rises" if after[value.column] > before[value.column] else "falls"
        return (
            f"{in_sentence(value.title)} {verb} from {number(before[value.column])} to "
            f"{number(after[value.column])} ({ratio_of(claims[value.column], over=start)})"
        )

    whole, parts = view.explained, view.explaining(view.explained)
    changes = [change(part) for part in parts if part.column in claims]
    if product := _product(parts, whole, before, after):
        if whole.column in claims:
            yield f"{opening}, {change(whole)}. {product}"
        else:
            yield (
                f"{opening}, {in_sentence(whole.title)} is {number(before[whole.column])} and then "
                f"{number(after[whole.column])}, a ratio that does not itself pass the test. {product}"
            )
        opening = "Of those parts"
    if changes:
        yield f"{opening}, {listed(changes)}."
    elif product:
        yield "No change in any one of those parts passes the test, so the cause is left open."


def _product(parts: list[Value], whole: Value, before: Any, after: Any) -> str:
    """The ratio of `whole` as a product of one factor for each part, or "" if it is no such product."""
    if {part.column for part in parts} != set(_TERMS):
        return ""
    if not all(cell[column] > 0 for cell in (before, after) for column in (*_TERMS, whole.column)):
        return ""
    titles = {part.column: in_sentence(part.title) for part in parts}
    factors = {
        titles[name]: round(term(after[name]) / term(before[name]), 2) for name, term in _TERMS.items()
    }
    # The product is that of the printed factors, so that a reader who multiplies them gets it too.
    product, measured = (
        f"{math.prod(factors.values()):.2f}",
        f"{after[whole.column] / before[whole.column]:.2f}",
    )
    terms = " × ".join(f"{factor:.2f} from {title}" for title, factor in factors.items())
    gap = f"; the gap to {measured} comes from rounding and averaging" * (product != measured)
    return f"As factors, that is {terms} = {product}{gap}."
