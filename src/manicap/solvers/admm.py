"""ADMM for the projections of `cone`: one inverse serves them all, and an iteration is one matrix product.

In the scaled variables of `ridge` its state is q = z + ν. The part of q with the right signs is the weights
z, and the rest is their multipliers ν. Problems are laid out as (cells, rows, n).
"""

import numpy as np
from array_api_compat import array_namespace

from manicap.solvers.admm_steps import advance
from manicap.solvers.factor import Factor
from manicap.solvers.ridge import Ridge, first_penalties, ridge
from manicap.tensors import Array, beside, to_host

TOLERANCE = 2e-3  # the relative error allowed to one projection; most end far closer
_STRIDE = 6  # iterations between looks at the residual
_LONG_PATIENCE = 900
_MOST_TUNINGS = 12


def balanced_ridge(factor: Factor, signs: np.ndarray, targets: Array) -> Ridge:
    """The ridge under which ‖ν‖ ≈ ‖z‖ in a few typical problems, where ADMM is fastest.

    Tight manifolds need a penalty 100 times that of shuffled ones. The balanced ridge also fits about as many
    dimensions as a projection has, which makes its value a close companion of the projection's.
    """
    xp, first = array_namespace(targets), first_penalties(factor)
    levels, tuning, state = np.ones(len(first)), np.ones(len(first), dtype=bool), None
    for _ in range(_MOST_TUNINGS):
        found = ridge(factor, levels[:, None] * first)
        start, _ = found.start(targets)
        state = xp.asarray(start, copy=True) if state is None else xp.astype(state, start.dtype)
        wanted = _for_each_cell(signs, start)
        advance(state, start, wanted, found.step, 8)
        primal = wanted * state > 0
        of_z, of_nu = (to_host(xp.sum(state**2 * part, axis=(1, 2))) + 1e-30 for part in (primal, ~primal))
        # Early iterates understate how far off the penalty is.
        changes = np.clip(np.sqrt(of_nu / of_z.astype(float)) ** 1.25, 1 / 30, 30)
        tuning &= ((changes <= 0.5) | (changes >= 2)) & (changes * levels >= 1e-4)
        if not tuning.any():
            break
        changes = np.where(tuning, changes, 1)
        levels *= changes
        roots = xp.astype(beside(np.sqrt(changes)[:, None, None], state), state.dtype)
        state = xp.where(primal, state * roots, state / roots)
    return found


def iterate(
    ridge: Ridge,
    signs: np.ndarray,
    start: Array,
    start_values: np.ndarray,
    *,
    hurried: bool,
) -> tuple[np.ndarray, Array]:
    """Each row's ‖projection‖² (cells, rows), or NaN where it has not settled; and each row's last state.

    If `hurried`, it gives up on a row once the active-set method would be the cheaper way to finish.
    """
    xp, (n_cells, n_rows, n) = array_namespace(start), start.shape
    lengths, last = np.full((n_cells, n_rows), np.nan), xp.empty_like(start)
    cells, rows = np.meshgrid(np.arange(n_cells), np.arange(n_rows), indexing="ij")
    state, wanted, step = xp.asarray(start, copy=True), _for_each_cell(signs, start), ridge.step
    n_steps = 0
    while True:
        gains, residuals = advance(state, start, wanted, step, _STRIDE)
        n_steps += _STRIDE
        values = start_values[cells, rows] + gains
        pending = np.isnan(lengths[cells, rows])
        settled = pending & (residuals <= _allowed_residuals(values, n_steps))
        lengths[cells[settled], rows[settled]] = np.maximum(values[settled], 0)
        pending &= ~settled
        patience = 30 + 4 * np.clip(values.mean(), 0, n) ** 2 / n if hurried else _LONG_PATIENCE
        finished = not pending.any() or n_steps >= patience
        if (
            not finished
            and 4 * pending.sum(axis=1).max() > 3 * pending.shape[1]
            and pending.any(axis=1).all()
        ):
            continue
        last[cells, rows] = state
        if finished:
            return lengths, last
        # Dropping cells copies the matrices of the others, so it waits until half are done.
        busy = pending.any(axis=1)
        busy |= 2 * busy.sum() > len(busy)
        step, left = (
            step if busy.all() else step[busy],
            (np.flatnonzero(busy)[:, None], _first(pending[busy])),
        )
        cells, rows, state, start, wanted = (array[left] for array in (cells, rows, state, start, wanted))


def _allowed_residuals(values: np.ndarray, n_steps: int) -> np.ndarray:
    """The squared residual below which a value is within TOLERANCE.

    The error is about the residual times the distance still to go, and that distance is as small as the
    residual while ADMM converges at its usual rate. The margin is for weak directions, along which weights
    creep unseen. One of them matters more in a small value, and is likelier in a row that takes many steps.
    """
    sizes = np.maximum(values, 0.1)
    return 1e-5 * sizes * np.minimum(sizes / 100, 1) * min(24 / n_steps, 1)


def _for_each_cell(signs: np.ndarray, like: Array) -> Array:
    xp = array_namespace(like)
    return xp.tile(xp.astype(beside(signs, like), like.dtype), (len(like), 1, 1))


def _first(mask: np.ndarray) -> np.ndarray:
    """In each cell the rows that `mask` (cells, rows) picks, and then others, so that all have as many."""
    return np.argsort(~mask, axis=1, kind="stable")[:, : mask.sum(axis=1).max()]
