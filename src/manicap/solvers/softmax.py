"""Softmax regression with an L2 penalty, by accelerated gradient descent."""

from array_api_compat import array_namespace

from manicap.errors import ConvergenceError
from manicap.tensors import Array, zeros

_GAP = 1e-5  # in nats a point
_MAX_STEPS = 20_000


def fit_softmax(points: Array, classes: Array, penalty: float) -> tuple[Array, Array]:
    """Weights (N, P) and biases (P,) that minimise the mean cross-entropy + ½ penalty ‖weights‖².

    `points` (n, N) should be near their principal axes, and `classes` (n,) run from 0 to P − 1.
    """
    xp, (n_points, n_features), device = array_namespace(points), points.shape, points.device
    inputs = xp.astype(xp.concat([points, xp.ones_like(points[:, :1])], axis=1), xp.float32)
    wanted = xp.astype(classes[:, None] == xp.arange(int(xp.max(classes)) + 1, device=device), xp.float64)
    decay = penalty * xp.astype(xp.arange(n_features + 1, device=device) < n_features, xp.float32)[:, None]
    variances = xp.mean(inputs**2, axis=0)[:, None]

    # `sharpness` stands for the softmax's curvature, which is at most ½ and usually far less.
    sharpness, age = 1 / wanted.shape[1], 0
    weights = ahead = zeros((n_features + 1, wanted.shape[1]), inputs)
    logits = logits_ahead = xp.zeros_like(wanted)
    for _ in range(_MAX_STEPS):
        chances = xp.exp(logits_ahead - xp.max(logits_ahead, axis=1, keepdims=True))
        chances /= xp.sum(chances, axis=1, keepdims=True)
        gradient = inputs.T @ xp.astype(chances - wanted, xp.float32) / n_points + decay * ahead
        if float(xp.sum(gradient**2)) <= 2 * penalty * _GAP:  # the duality gap of a strongly convex loss
            return ahead[:-1], ahead[-1]
        while True:
            step = gradient / (sharpness * variances + decay)
            moved = xp.astype(inputs @ step, xp.float64)
            if _above_tangent(chances, moved) <= 0.5 * sharpness * float(xp.sum(variances * step**2)):
                break
            sharpness *= 2
        new_weights, new_logits = ahead - step, logits_ahead - moved
        age = 0 if float(xp.sum(gradient * (new_weights - weights))) > 0 else age + 1  # restart if uphill
        momentum = age / (age + 3)
        ahead = new_weights + momentum * (new_weights - weights)
        logits_ahead = new_logits + momentum * (new_logits - logits)
        weights, logits, sharpness = new_weights, new_logits, 0.9 * sharpness
    raise ConvergenceError("The probe's classifier did not converge. A few huge outliers can cause this.")


def _above_tangent(chances: Array, moved: Array) -> float:
    """How far the mean cross-entropy ends above its tangent when `moved` is taken from the logits."""
    xp = array_namespace(chances)
    change = xp.sum(chances * moved, axis=1, keepdims=True) - moved
    return float(xp.mean(xp.log(xp.sum(chances * xp.exp(xp.where(change < 500, change, 500.0)), axis=1))))
