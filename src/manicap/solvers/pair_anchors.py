"""The geometry of the anchors that `pairs.project` finds, and how it changes when points are left out.

A set's **centre** is its mean anchor, and an anchor's **axis** is the anchor less that centre. With u the two
axes' products with the target, and G₁ and G₀ the Gram matrices of the axes and of the centres,

    a = ‖projection‖²        b = uᵀ G₁⁻¹ u        c = uᵀ (G₀ + G₁)⁻¹ u
"""

import numpy as np

from manicap.solvers.compiled import kernel, part
from manicap.solvers.tableau import DIAGONAL, FIRST, VALUES, add, optimise, remove, start

_RIDGE = 1e-12  # so that an axis of no length counts as no direction
# Solving again costs the cube of the support's size. A larger support is taken to stay as it is, when it
# loses one point of little weight.
_MOST_SOLVED_AGAIN = 32

Three = tuple[float, float, float]


@kernel
def describe(
    grams: np.ndarray, n_first: int, targets: np.ndarray, anchors: np.ndarray, centers: np.ndarray
) -> np.ndarray:
    """What `_geometry` gives, for each draw: (pairs, draws, 8), and zero for a draw without anchors.

    `centers` (pairs, sets, n) mixes the points into the two centres, for each equal set of draws.
    """
    n_pairs, n_draws, size = targets.shape
    found, length = np.zeros((n_pairs, n_draws, 8)), n_draws // centers.shape[1]
    support, toward = np.empty(size, np.intp), np.empty((2, size))
    for pair in range(n_pairs):
        for which in range(centers.shape[1]):
            gram, center = grams[pair], centers[pair, which]
            among_centers = _among_centers(gram, n_first, center, toward)
            for draw in range(which * length, (which + 1) * length):
                anchor = anchors[pair, draw]
                count = _support_of(anchor, support)
                if count > 0:
                    among = _among_anchors(gram, n_first, anchor, support, count)
                    values = _geometry(
                        n_first, targets[pair, draw], anchor, among, center, among_centers, toward
                    )
                    for place in range(8):
                        found[pair, draw, place] = values[place]
    return found


@kernel
def solve_without_blocks(
    gram: np.ndarray,
    n_first: int,
    targets: np.ndarray,
    anchors: np.ndarray,
    blocks: np.ndarray,
    vectors: np.ndarray,
    inverses: np.ndarray,
    others: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve each draw of one pair again, without each block of points that its `anchors` (draws, n) use.

    `blocks` (n,) gives for each point the first point of its block. The new anchors go in rows of `others`,
    after a copy of `anchors`. Returns which row holds each draw's anchors without each block (n, draws); and
    for each row its a, and its anchors' products with each other (rows, 4).

    While a draw's inverse Gram matrix is at hand, its row in each of `vectors` (any, draws, n) is multiplied
    by it, in place. If there are any, the inverse is also added to `inverses` (n, n).
    """
    n_draws, size = targets.shape
    rows, products, n_rows = np.empty((size, n_draws), np.intp), np.zeros((len(others), 4)), n_draws
    solved, tableau = np.empty((FIRST + size, size)), np.empty((FIRST + size, size))
    support, rest, n_used = np.empty(size, np.intp), np.empty(size, np.intp), np.zeros(size, np.intp)
    signs, weights = np.empty(size), np.empty(size)
    for draw in range(n_draws):
        b = targets[draw]
        for i in range(size):
            rows[i, draw] = draw
        count = _support_of(anchors[draw], support)
        if count > 0:
            start(gram, b, support[0], solved, support)
        for k in range(count):
            n_used[blocks[support[k]]] += 1
            if k > 0:
                add(gram, solved, support, k, support[k])
        for which in range(len(vectors)):
            _multiply(solved, support, count, vectors[which, draw], weights)
        for k in range(count if len(vectors) else 0):
            for other in range(count):
                inverses[support[k], support[other]] -= solved[FIRST + k, support[other]]

        # The last turn leaves nothing out, and so fills the draw's own row.
        for place in range(count + 1):
            for k in range(count):
                rest[k], weights[support[k]] = support[k], solved[VALUES, support[k]]
            row, left = draw, count
            if place < count:
                block = blocks[support[place]]
                if n_used[block] == 0:
                    continue
                if count > _MOST_SOLVED_AGAIN and n_used[block] == 1 and anchors[draw, support[place]] < 0.2:
                    share = solved[VALUES, support[place]] / solved[DIAGONAL, support[place]]
                    for k in range(count):
                        weights[support[k]] -= share * solved[FIRST + place, support[k]]
                    weights[support[place]] = 0.0
                else:
                    for line in range(FIRST + count):
                        for i in range(size):
                            tableau[line, i] = solved[line, i]
                    for k in range(count - 1, -1, -1):
                        if blocks[rest[k]] == block:
                            remove(tableau, rest, left, k)
                            left -= 1
                    for i in range(size):
                        signs[i] = 0.0 if blocks[i] == block else 1.0 if i < n_first else -1.0
                    left = optimise(gram, signs, tableau, rest, left, weights)
                row = rows[block, draw] = n_rows
                n_rows, n_used[block] = n_rows + 1, 0
            products[row, 0] = _to_anchors(n_first, b, weights, rest, left, others[row])
            among = _among_anchors(gram, n_first, others[row], rest, left)
            products[row, 1], products[row, 2], products[row, 3] = among
    return rows, products


@kernel
def sums_without_blocks(
    gram: np.ndarray,
    n_first: int,
    targets: np.ndarray,
    others: np.ndarray,
    rows: np.ndarray,
    products: np.ndarray,
) -> np.ndarray:
    """The sums of a, b and c (lines, 2, 3) over two independent halves of the draws, for each line of `rows`.

    A line (draws,) picks each draw's anchors from `others`, and their mean gives its centres.
    """
    n_draws, size = targets.shape
    sums, center, toward = np.zeros((len(rows), 2, 3)), np.empty(size), np.empty((2, size))
    for line in range(len(rows)):
        n_anchored = 0
        for i in range(size):
            center[i] = 0.0
        for draw in range(n_draws):
            row = rows[line, draw]
            n_anchored += products[row, 0] > 0
            for i in range(size):
                center[i] += others[row, i]
        for i in range(size):
            center[i] /= max(n_anchored, 1)
        among_centers = _among_centers(gram, n_first, center, toward)
        for draw in range(n_draws):
            row, half = rows[line, draw], draw // 2 % 2  # a draw and its opposite stay together
            if products[row, 0] > 0:
                among = products[row, 1], products[row, 2], products[row, 3]
                values = _geometry(n_first, targets[draw], others[row], among, center, among_centers, toward)
                sums[line, half, 0] += products[row, 0]
                sums[line, half, 1] += values[0]
                sums[line, half, 2] += values[1]
    return sums


@part
def _geometry(
    n_first: int,
    b: np.ndarray,
    anchor: np.ndarray,
    among_anchors: Three,
    center: np.ndarray,
    among_centers: Three,
    toward: np.ndarray,
) -> tuple[float, float, float, float, float, float, float, float]:
    """b and c; the |cosine| of the axes, and of an axis and the other centre; G₁⁻¹u; and (G₀ + G₁)⁻¹u."""
    center_11, center_12, center_22 = among_centers
    # axis_12 is the first axis times the second, and mixed_12 is the first axis times the second centre.
    mixed_11, mixed_12, mixed_21, mixed_22 = -center_11, -center_12, -center_12, -center_22
    u_1 = u_2 = 0.0
    for i in range(np.uintp(n_first)):
        mixed_11, mixed_12 = mixed_11 + anchor[i] * toward[0, i], mixed_12 + anchor[i] * toward[1, i]
        u_1 += (anchor[i] - center[i]) * b[i]
    for i in range(np.uintp(n_first), np.uintp(len(b))):
        mixed_21, mixed_22 = mixed_21 + anchor[i] * toward[0, i], mixed_22 + anchor[i] * toward[1, i]
        u_2 += (anchor[i] - center[i]) * b[i]
    axis_11 = max(among_anchors[0] - 2 * mixed_11 - center_11, 0.0) + _RIDGE
    axis_12 = among_anchors[1] - mixed_12 - mixed_21 - center_12
    axis_22 = max(among_anchors[2] - 2 * mixed_22 - center_22, 0.0) + _RIDGE

    b_1, b_2 = _solve(axis_11, axis_12, axis_22, u_1, u_2)
    c_1, c_2 = _solve(axis_11 + center_11, axis_12 + center_12, axis_22 + center_22, u_1, u_2)
    between_axes = abs(axis_12) / np.sqrt(axis_11 * axis_22)
    with_centers = abs(mixed_12) / np.sqrt(axis_11 * (abs(center_22) + _RIDGE))
    with_centers += abs(mixed_21) / np.sqrt(axis_22 * (abs(center_11) + _RIDGE))
    return b_1 * u_1 + b_2 * u_2, c_1 * u_1 + c_2 * u_2, between_axes, with_centers / 2, b_1, b_2, c_1, c_2


@part
def _solve(m_11: float, m_12: float, m_22: float, u_1: float, u_2: float) -> tuple[float, float]:
    inverse = 1 / (m_11 * m_22 - m_12 * m_12)
    return (m_22 * u_1 - m_12 * u_2) * inverse, (m_11 * u_2 - m_12 * u_1) * inverse


@part
def _among_anchors(
    gram: np.ndarray, n_first: int, anchor: np.ndarray, support: np.ndarray, count: int
) -> Three:
    """The first anchor times itself and times the second, and the second times itself."""
    first = mixed = second = 0.0
    for k in range(count):
        point = np.uintp(support[k])
        with_first = with_second = 0.0
        for i in range(np.uintp(n_first) if support[k] < n_first else np.uintp(0)):
            with_first += anchor[i] * gram[point, i]
        for i in range(np.uintp(n_first), np.uintp(len(anchor))):
            with_second += anchor[i] * gram[point, i]
        if support[k] < n_first:
            first, mixed = first + anchor[point] * with_first, mixed + anchor[point] * with_second
        else:
            second += anchor[point] * with_second
    return first, mixed, second


@part
def _among_centers(gram: np.ndarray, n_first: int, center: np.ndarray, toward: np.ndarray) -> Three:
    """The same for the centres. It fills `toward` (2, n) with their products with the points."""
    for i in range(len(center)):
        toward[0, i] = toward[1, i] = 0.0
    for point in range(len(center)):
        side, weight = int(point >= n_first), center[point]
        for i in range(len(center) if weight != 0 else 0):
            toward[side, i] += weight * gram[point, i]
    first = mixed = second = 0.0
    for point in range(len(center)):
        if point < n_first:
            first, mixed = first + center[point] * toward[0, point], mixed + center[point] * toward[1, point]
        else:
            second += center[point] * toward[1, point]
    return first, mixed, second


@part
def _support_of(anchor: np.ndarray, support: np.ndarray) -> int:
    count = 0
    for i in range(len(anchor)):
        support[count] = i
        count += anchor[i] > 0
    return count


@part
def _to_anchors(
    n_first: int, b: np.ndarray, weights: np.ndarray, support: np.ndarray, count: int, anchor: np.ndarray
) -> float:
    """Fill `anchor` (n,) from the `weights` μ on the support, and return the projection's squared length."""
    for i in range(len(anchor)):
        anchor[i] = 0.0
    length = first = second = 0.0
    for k in range(count):
        point = support[k]
        length += weights[point] * b[point]
        anchor[point] = weights[point] if point < n_first else -weights[point]
        first += anchor[point] if point < n_first else 0.0
        second += 0.0 if point < n_first else anchor[point]
    anchored = count > 1 and min(first, second, length) > 0
    for k in range(count):
        anchor[support[k]] *= (1 / first if support[k] < n_first else 1 / second) if anchored else 0.0
    return length if anchored else 0.0


@part
def _multiply(
    tableau: np.ndarray, support: np.ndarray, count: int, vector: np.ndarray, work: np.ndarray
) -> None:
    """Multiply `vector`, which is zero off the support, by the inverse that the tableau holds; in place."""
    for i in range(len(vector)):
        work[i] = 0.0
    for k in range(count):
        share = vector[support[k]]
        for i in range(len(vector)):
            work[i] -= share * tableau[FIRST + k, i]
    for k in range(count):
        vector[support[k]] = work[support[k]]
