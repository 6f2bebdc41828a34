"""The updates and the augmentation that suit each network."""

from dataclasses import replace

from manicap.training.augment import Augmentation
from manicap.training.recipe import Recipe

_CLASSIFIER = Recipe(epochs=40, batch_size=32, learning_rate=2e-3, weight_decay=0.05, max_gradient_norm=5)
_SEQUENCES = Recipe(epochs=8, batch_size=32, learning_rate=3e-3, weight_decay=0.01, max_gradient_norm=1)
#: Each with the width that its rate was chosen for.
_SMALL = {
    "cnn": (0.125, Recipe(epochs=40, batch_size=16, learning_rate=2e-3, weight_decay=0.05)),
    "deepspeech2": (
        0.125,
        Recipe(epochs=10, batch_size=16, learning_rate=4e-3, weight_decay=0.01, max_gradient_norm=20),
    ),
    "mlp": (1, replace(_CLASSIFIER, learning_rate=1e-3)),
    "rnn-embedding": (1, _CLASSIFIER),
    "cnn-embedding": (1, _CLASSIFIER),
    "memory-network": (1, Recipe(epochs=16, batch_size=64, learning_rate=4e-2)),
    "rnn-lm": (
        1,
        Recipe(epochs=10, batch_size=16, learning_rate=4e-3, weight_decay=0.1, max_gradient_norm=1),
    ),
    "encoder-decoder": (1, _SEQUENCES),
    "attention": (1, _SEQUENCES),
    "transformer": (1, _SEQUENCES),
}
_STEPS_TO_ALIGN = 1300
PAPER = ("cnn", "deepspeech2")
_PLAIN_RATE = 0.1  # gradient descent's steps are not normalised as Adam's are


def recipe_for(network: str, width: float, paper: bool, optimizer: str | None) -> Recipe:
    usual_width, recipe = _SMALL[network]
    # Adam moves every weight equally far, so a wider layer's output moves further at the same rate.
    recipe = replace(recipe, learning_rate=recipe.learning_rate * min(1, usual_width / width))
    if paper and network == "cnn":
        recipe = replace(recipe, batch_size=64)
    elif paper:
        recipe = Recipe(
            epochs=68,
            batch_size=20,
            learning_rate=3e-4,
            optimizer="nesterov",
            anneal=1.1,
            max_gradient_norm=400,
        )
    if optimizer in (None, recipe.optimizer):
        return recipe
    rate = {"sgd": _PLAIN_RATE, "nesterov": _PLAIN_RATE / 10}.get(str(optimizer), recipe.learning_rate)
    return replace(recipe, optimizer=str(optimizer), learning_rate=rate, weight_decay=0)


def lengthened(recipe: Recipe, network: str, n_examples: int) -> Recipe:
    """Aligning an output with its input takes some number of steps to learn, however few the examples."""
    steps = _STEPS_TO_ALIGN if _SMALL[network][1] is _SEQUENCES else 0
    return replace(recipe, epochs=max(recipe.epochs, -(-steps // recipe.steps_per_epoch(n_examples))))


def clip_augmentation(task: str, isolated: bool, seconds: float, paper: bool) -> Augmentation:
    # In running speech, a long shift would put another word at the centre.
    jitter = 0.1 if isolated or task == "speaker" else min(0.1, 0.05 / seconds)
    if paper:
        return Augmentation(jitter=jitter)
    masked = Augmentation(jitter=jitter, stretch=0.2, frequency_mask=0.12, time_mask=jitter)
    # A changed voice or microphone is what a speaker head must notice, not ignore.
    return replace(masked, shift=0.04, tilt=0.2) if task == "word" else masked
