"""The cone projection of `cone.py` for a few points, by pivoting on a tableau.

The steps are Lawson and Hanson's, as in `active_set.py`. But the tableau holds the support's inverse Gram
matrix where that file holds a Cholesky factor, so that taking a point out of a solved problem costs one
pivot, and solving it again a few more. That is what makes leaving out each point in turn affordable.

A tableau (rows, n) has a column for each point, and these rows:

    VALUES      the weight μ of each point in the support, and the slack b − Gμ − bias of each other point
    BIAS        the bias's row of the inverse, which keeps Σ μ = 0
    FIRST + k   the row of the support's k-th point. In the support's columns it is minus the inverse
    and DIAGONAL, which is the squared distance of a point from the support's affine hull, or minus the
    inverse's diagonal for a point of the support.
"""

import numpy as np

from manicap.solvers.compiled import part

DIAGONAL, VALUES, BIAS, FIRST = range(4)
# Both are relative to a Gram matrix whose mean diagonal is 1.
_LEAST_SLACK = 1e-9
_LEAST_DISTANCE = 1e-13


@part
def start(gram: np.ndarray, b: np.ndarray, point: int, tableau: np.ndarray, support: np.ndarray) -> None:
    """Make the tableau whose support is one `point`, which the bias holds at a weight of zero."""
    for i in range(len(b)):
        tableau[DIAGONAL, i] = gram[i, i] - 2 * gram[point, i] + gram[point, point]
        tableau[VALUES, i] = b[i] - b[point]
        tableau[BIAS, i] = gram[point, i] - gram[point, point]
        tableau[FIRST, i] = 1.0
    tableau[DIAGONAL, point], tableau[BIAS, point], tableau[FIRST, point] = 0.0, -1.0, 0.0
    support[0] = point


@part
def optimise(
    gram: np.ndarray, signs: np.ndarray, tableau: np.ndarray, support: np.ndarray, count: int, now: np.ndarray
) -> int:
    """Pivot until the weights are optimal, and return the size of the support.

    `now` (n,) holds weights of the right `signs` for the `count` points of the support, and is left holding
    the optimal ones. A point whose sign is zero never enters.
    """
    for _ in range(20 * len(signs) + 20):
        # Move towards the tableau's weights until one would change its sign.
        step, blocking = 1.0, -1
        for k in range(count):
            point = support[k]
            if signs[point] * tableau[VALUES, point] < 0 and count > 1:
                reach = now[point] / (now[point] - tableau[VALUES, point])
                if not reach > step:
                    step, blocking = max(reach, 0.0), k
        for k in range(count):
            now[support[k]] += step * (tableau[VALUES, support[k]] - now[support[k]])
        if blocking >= 0:
            remove(tableau, support, count, blocking)
            count -= 1
            continue
        entering = _most_gaining(signs, tableau)
        if entering < 0:
            break
        add(gram, tableau, support, count, entering)
        now[entering] = 0.0
        count += 1
    return count


@part
def _most_gaining(signs: np.ndarray, tableau: np.ndarray) -> int:
    """The point that would lengthen the projection most, and so seldom leaves again; or −1 if none would.

    A gain and its point are packed into one integer, since a maximum of integers needs no branches.
    """
    best = 0
    for i in range(len(signs)):
        slack, distance = signs[i] * tableau[VALUES, i], tableau[DIAGONAL, i]
        # With one dimension left, all gains are equal. The constant then picks the farthest point, where
        # rounding would pick any.
        gain = slack * slack / (distance + 1e-5)
        gain = gain if (slack > _LEAST_SLACK) & (distance > _LEAST_DISTANCE) else 0.0
        best = max(best, (int(min(gain, 1e3) * 2.0**36) << 16) - i)
    return -best % 2**16 if best > 0 else -1


@part
def add(gram: np.ndarray, tableau: np.ndarray, support: np.ndarray, count: int, point: int) -> None:
    """Bring `point` into a support of `count` points."""
    size, row = tableau.shape[1], FIRST + count
    for i in range(size):
        tableau[row, i] = gram[point, i] - tableau[BIAS, i]
    for k in range(count):
        product = gram[point, support[k]]
        for i in range(size):
            tableau[row, i] -= product * tableau[FIRST + k, i]
    for k in range(count):
        tableau[row, support[k]] = tableau[FIRST + k, point]
    inverse = 1 / tableau[DIAGONAL, point]
    _eliminate(tableau, row, point, 1.0)
    for i in range(size):
        tableau[row, i] *= inverse
    tableau[row, point] = -inverse
    support[count] = point


@part
def remove(tableau: np.ndarray, support: np.ndarray, count: int, place: int) -> None:
    """Take the point at `place` out of a support of `count` points. The last one takes its place."""
    point, last = support[place], FIRST + count - 1
    support[place] = support[count - 1]
    for i in range(tableau.shape[1]):
        tableau[FIRST + place, i], tableau[last, i] = tableau[last, i], tableau[FIRST + place, i]
    _eliminate(tableau, last, point, -1.0)


@part
def _eliminate(tableau: np.ndarray, row: int, point: int, direction: float) -> None:
    """Pivot on `point`, whose `row` is the last. `direction` is 1 as it enters, and −1 as it leaves."""
    size, inverse = tableau.shape[1], 1 / tableau[DIAGONAL, point]
    for other in range(VALUES, row):
        share = tableau[other, point] * inverse
        for i in range(size):
            tableau[other, i] -= share * tableau[row, i]
        tableau[other, point] = direction * share
    for i in range(size):
        tableau[DIAGONAL, i] -= inverse * tableau[row, i] ** 2
    tableau[DIAGONAL, point] = -inverse
