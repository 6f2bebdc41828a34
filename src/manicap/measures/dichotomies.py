"""Whether the points have the features to separate their splits, and if not, why."""

import numpy as np
from array_api_compat import array_namespace

from manicap.data.stack import Stack
from manicap.measures.splits import Splits, random_sides
from manicap.parallel import split
from manicap.solvers.factor import RANK_TOLERANCE, Factor
from manicap.solvers.separability import mostly_separable
from manicap.tensors import beside, to_host
from manicap.wording import abridged, counted

N_TESTS = 11
REMEDY = "Use fewer manifolds or points: --match (match=True) chooses sizes that the features can separate."


def random_dichotomies(stack: Stack, count: int, generator: np.random.Generator) -> np.ndarray:
    """Signs (count, n_points) that give +1 to ⌊P/2⌋ of the manifolds and −1 to the rest."""
    return np.take(random_sides(stack.n_manifolds, count, generator), stack.codes, axis=1)


def why_not_separable(
    stack: Stack, factor: Factor, generator: np.random.Generator, n_jobs: int | None
) -> list[str | None]:
    """For each cell, None if all its features separate most dichotomies; else the cause, and what helps."""
    signs = random_dichotomies(stack, N_TESTS, generator)
    reasons: list[str | None] = [None] * stack.n_cells
    if factor.spans_all.all():
        return reasons
    # Just over half of all dichotomies split any given pair, so a vote would be a coin toss.
    for cell, rows in _shared_points(stack, factor).items():
        reasons[cell] = point_in_two_manifolds(stack, rows)
    voting = np.array([reason is None for reason in reasons])
    if voting.any():
        for cell in np.flatnonzero(voting)[~mostly_separable(factor.take(voting), signs, n_jobs)]:
            reasons[cell] = too_few_features(stack, factor.ranks[cell])
    return reasons


def why_not_each(stack: Stack, splits: Splits, separable: np.ndarray) -> str | None:
    """What a reader must know about listed `splits`, of which a mask says which are `separable`."""
    if separable.all():
        return splits.note
    failed = [repr(splits.names[index]) for index in np.flatnonzero(~separable)]
    outcome = "so there is no capacity of them all"
    if separable.mean() > 0.5:
        outcome = "so the capacity of them all, which counts those as needing all the features, is too high"
    copies = copy_in_two_manifolds(stack)
    why = (
        f"With all {stack.n_features:,} features, no readout separates {len(failed):,} of "
        f"{counted(len(separable), 'split')} ({abridged(failed, 5)}), {outcome}."
    )
    return " ".join(
        filter(None, [why, point_in_two_manifolds(stack, copies) if copies else REMEDY, splits.note])
    )


def too_few_features(stack: Stack, rank: int) -> str:
    """The message for points whose dichotomies mostly cannot be separated."""
    spanned = f" (spanning {rank:,} dimensions)" if rank < stack.n_features else ""
    return (
        f"Too few features: with all {stack.n_features:,}{spanned}, most splits of these "
        f"{stack.n_points:,} points' {stack.n_manifolds} manifolds cannot be separated, so there is "
        f"no critical dimension. {REMEDY}"
    )


def point_in_two_manifolds(stack: Stack, rows: tuple[int, int]) -> str:
    """The message for two `rows` that hold the same point under different labels."""
    first, second = (stack.names[stack.codes[row]] for row in rows)
    return (
        f"The same point stands in two manifolds ({first!r} at row {rows[0]}, {second!r} at row "
        f"{rows[1]}), so no readout can separate them. Drop such points, or use more features."
    )


def copy_in_two_manifolds(stack: Stack) -> tuple[int, int] | None:
    """Two rows that hold exactly the same point under different labels, if there are any."""
    rows = np.flatnonzero(stack.codes[stack.originals] != stack.codes)
    return (int(stack.originals[rows[0]]), int(rows[0])) if len(rows) else None


def _shared_points(stack: Stack, factor: Factor) -> dict[int, tuple[int, int]]:
    """By cell, two rows that hold the same point, up to rounding, under different labels."""
    if copy := copy_in_two_manifolds(stack):
        return dict.fromkeys(range(stack.n_cells), copy)
    gram = factor.gram
    xp, codes = array_namespace(gram), beside(stack.codes, gram)
    halves = 0.5 * (1 - 1e-13) * xp.linalg.diagonal(gram)
    resolved = factor.variances.min(axis=1) > RANK_TOLERANCE  # else the Gram matrix lacks some directions
    found: dict[int, tuple[int, int]] = {}
    for rows in split(stack.n_points, stack.cloud.block_length(stack.n_points, 2**16)):
        same = (gram[:, rows] >= halves[:, rows, None] + halves[:, None]) & (codes[rows, None] != codes)
        for cell in np.flatnonzero(to_host(xp.any(same, axis=(1, 2))) & resolved).tolist():
            row, other = divmod(int(np.argmax(to_host(same[cell]))), stack.n_points)
            found.setdefault(cell, (rows.start + row, other))
    return found
