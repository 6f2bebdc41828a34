"""Few-shot accuracy: how well two categories are told apart by the means of a few examples of each."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator
from manicap.data.devices import Cost, Size
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures.declaration import Measure, Option, Table, Value
from manicap.measures.few_shot_theory import Theory
from manicap.measures.holdout import Accuracy, Splits, hold_out
from manicap.measures.influence import block_sums, features_in_order
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.measures.scatter import Scatter
from manicap.parallel import serial_blas, split, thread_map
from manicap.stats.folds import Folds
from manicap.tensors import Array, beside, block_values, on_host, to_host

if TYPE_CHECKING:
    import pandas as pd

SHOTS = 5
_TIE = 1e-11  # distances this close are equal but for rounding, as those between spike counts often are


@dataclass(frozen=True, repr=False)
class FewShot(Result):
    """What `few_shot` finds. Below, a point of manifold a is told from manifold b.

    Their covariances are C, with traces T, and their centres lie Δ apart. Each value is a mean over all
    ordered pairs.

    Attributes
    ----------
    accuracy, standard_error : float
        By simulation, with the error of its random choice of examples. Chance is 0.5.
    predicted_accuracy : float
        By the theory, from the next four.
    signal : float
        ‖Δ‖² / T_a, without what sampling adds to ‖Δ‖². It is near 0 for meaningless labels.
    bias : float
        T_b / T_a − 1.
    dimension : float
        A manifold's own participation ratio, T_a² / tr C_a².
    overlap : float
        (ΔᵀC_aΔ + ΔᵀC_bΔ / shots) / T_a²: the spread along the line between the centres.
    """

    accuracy: float
    standard_error: float
    predicted_accuracy: float
    signal: float
    bias: float
    dimension: float
    overlap: float
    rows: tuple[tuple[Hashable, float, float], ...] = field(repr=False)
    ceilings: ClassVar = {"accuracy": 1.0}

    @property
    def per_manifold(self) -> "pd.DataFrame":
        """Each manifold's `accuracy` and `dimension`, by label."""
        import pandas as pd  # slow to import

        return pd.DataFrame(self.rows, columns=["label", "accuracy", "dimension"]).set_index("label")


def few_shot(
    manifolds: Manifolds,
    *,
    shots: int = SHOTS,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> FewShot:
    """How often a point is nearer to the mean of a few examples of its own manifold than to that of another.

    A tested point is never an example, a copy of one, or in a group with one.

    Parameters
    ----------
    manifolds : Manifolds
    shots : int
        The examples of each manifold. Every manifold needs more points than this.
    rng : int or Generator
        Chooses the examples.
    device : str
        "auto", "cpu" or "cuda".
    n_jobs : int, optional
        Threads. By default every core.

    Returns
    -------
    FewShot
        The simulated `accuracy` with its `interval`, and the geometry that explains it.

    References
    ----------
    Sorscher, Ganguli and Sompolinsky (2022). Neural representational geometry underlies few-shot concept
    learning. PNAS, 119, e2200800119.

    Examples
    --------
    >>> labels = np.repeat([0, 1, 2], 10)
    >>> points = 9 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(30, 3))
    >>> mc.few_shot(mc.Manifolds(points, labels), shots=2).accuracy
    1.0
    """
    return Stack.measure(measure, manifolds, device, cost, shots=shots, rng=rng, n_jobs=n_jobs)


@serial_blas
def measure(stack: Stack, *, shots: int = SHOTS, rng: Seed, n_jobs: int | None) -> list[FewShot]:
    """`few_shot` for each cell. All get the same examples, on any device."""
    check_count("shots", shots)
    grams, generator, folds = stack.cloud.gram(n_jobs), as_generator(rng), stack.folds(rng)
    splits = hold_out(stack, _n_rounds(stack.n_manifolds, stack.n_points), 0.5, shots, generator)
    examples = _draw_examples(splits, stack.members, shots, generator)
    results = []
    for cell, gram in enumerate(grams):
        scores, as_rival = _simulate(gram, splits, examples, n_jobs)
        accuracy, theory = Accuracy(splits, scores), Theory(Scatter(gram, stack.codes), splits.units, shots)
        points = features = None
        if "points" in stack.sampled:
            points = folds.sum_blocks(_block_changes(accuracy, as_rival, splits, examples, folds))
        if "features" in stack.sampled:
            runs = features_in_order(stack.take(np.array([cell])).cloud)
            features = folds.sum_features(np.concatenate([theory.feature_changes(run[0]) for run in runs]))
        rows = zip(stack.names, accuracy.per_manifold.tolist(), theory.dimensions.tolist(), strict=True)
        results.append(
            FewShot(
                accuracy=accuracy.value,
                standard_error=accuracy.standard_error,
                predicted_accuracy=theory.accuracy,
                signal=theory.signal,
                bias=theory.bias,
                dimension=float(theory.dimensions.mean()),
                overlap=theory.overlap,
                rows=tuple(rows),
                replicates={"accuracy": accuracy.replicates(folds, points, features)},
            )
        )
    return results


def _n_rounds(n_manifolds: int, n_points: int) -> int:
    """A round over few manifolds is noisy, but also cheap."""
    return min(max(2_000_000 // (n_manifolds * n_points), 200), 1000)


def _draw_examples(
    splits: Splits, members: list[np.ndarray], shots: int, generator: np.random.Generator
) -> np.ndarray:
    """Rows (rounds, n_manifolds, shots), from the side of each split that is trained on."""
    turns = generator.random(splits.trained.shape) - splits.trained
    return np.stack([rows[np.argsort(turns[:, rows], axis=1)[:, :shots]] for rows in members], axis=1)


def _simulate(
    gram: Array, splits: Splits, examples: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rounds of the simulation. A manifold's **prototype** is the mean of its examples.

    Returns, for each round and point, the share of other manifolds' prototypes that are farther than its
    own. And for each round and manifold, the part of the accuracy that is won against that prototype.
    """
    xp, codes, (n_rounds, n_manifolds, shots) = array_namespace(gram), splits.codes, examples.shape
    scores, as_rival = np.empty((n_rounds, len(codes))), np.empty((n_rounds, n_manifolds))
    everyone, weights = np.arange(len(codes)), splits.weights

    def play(rounds: slice) -> None:
        rows = examples[rounds]
        # Up to terms that all prototypes p share, the nearness of x is x·p − ‖p‖²/2.
        nearness = gram[rows[..., 0]]
        for shot in range(1, shots):
            nearness += gram[rows[..., shot]]
        nearness -= xp.sum(gram[rows[..., None], rows[..., None, :]], axis=(2, 3))[..., None] / (2 * shots)
        own = nearness[:, codes, everyone][:, None]
        # A win counts 2 and a tie 1.
        wins = xp.astype(nearness < own + _TIE, xp.float32)
        wins += nearness < own - _TIE
        wins[:, codes, everyone] = 0
        scores[rounds] = to_host(xp.sum(wins, axis=1))
        as_rival[rounds] = to_host(wins @ beside(weights[rounds, :, None].astype(np.float32), wins))[..., 0]

    at_once = block_values(gram.device, 2**16) // (n_manifolds * len(codes))
    thread_map(play, split(n_rounds, at_once), n_jobs if on_host(gram) else 1)
    return scores / (2 * (n_manifolds - 1)), as_rival / (2 * (n_manifolds - 1))


def _block_changes(
    accuracy: Accuracy, as_rival: np.ndarray, splits: Splits, examples: np.ndarray, folds: Folds
) -> np.ndarray:
    """The change in accuracy without each block: without its tests, and the rounds that learn from it."""
    n_rounds, n_manifolds, _ = examples.shape
    manifolds = folds.manifold_of_block
    # A prototype is good or bad both for its own manifold's tests, and as the rival in the others'.
    merit = splits.by_manifold(accuracy.surplus) + as_rival - as_rival.mean(axis=0)
    taught = np.zeros((n_rounds, len(manifolds)), bool)
    taught[np.arange(n_rounds)[:, None, None], folds.blocks[examples]] = True
    lost = block_sums(folds, accuracy.surplus.sum(axis=0)) + (taught * merit[:, manifolds]).sum(axis=0)
    left = 1 - taught.mean(axis=0) - n_manifolds * block_sums(folds, splits.weights.sum(axis=0))
    # Where next to no round can do without a block, nothing shows what it contributes.
    return -lost / np.where(left > 0.05, left, np.nan)


def cost(size: Size) -> Cost:
    n, rounds = size.n_points, _n_rounds(size.n_manifolds, size.n_points)
    return Cost(n**2 * (3 * size.width + 400) / 4e10 + rounds * n * size.n_manifolds / 1e8, 32 * n**2)


def _part(name: str, meaning: str) -> Value:
    return Value(f"few_shot_{name}", f"Few-shot {name}", meaning=meaning, attribute=name, role="detail")


register(
    Measure(
        name="few_shot",
        version=1,
        rank=70,
        function=measure,
        cost=cost,
        options=(Option("shots", SHOTS, int, "Examples of each manifold, for few-shot accuracy.", least=1),),
        values=(
            Value(
                "few_shot_accuracy",
                "Few-shot accuracy",
                meaning="How often a point is nearer to the mean of a few examples of its own manifold than "
                "to that of another. Chance is 0.5.",
                attribute="accuracy",
                heading="few-shot accuracy",
                role="score",
                error="standard_error",
                ceiling=1,
            ),
            Value(
                "few_shot_predicted_accuracy",
                "Predicted few-shot accuracy",
                meaning="The few-shot accuracy that signal, bias, dimension and overlap predict.",
                attribute="predicted_accuracy",
                role="detail",
                ceiling=1,
            ),
            _part("signal", "The squared distance between two centres, over a manifold's variance."),
            _part("bias", "How much more variance one manifold of a pair has than the other."),
            _part("dimension", "The mean participation ratio of a single manifold."),
            _part("overlap", "How far two manifolds spread along the line between their centres."),
        ),
        tables=(
            Table(
                "per_manifold",
                ("label",),
                ("few_shot_accuracy", "few_shot_dimension"),
                lambda found: found.rows,
            ),
        ),
        method="Few-shot accuracy was the share of held-out points that lay nearer to the mean of {shots} "
        "examples of their own category than to that of another, over all ordered pairs of categories "
        "(Sorscher et al., 2022).",
        references=(
            "Sorscher, B., Ganguli, S. and Sompolinsky, H. (2022). Neural representational geometry "
            "underlies few-shot concept learning. Proceedings of the National Academy of Sciences, 119, "
            "e2200800119.",
        ),
    )
)
