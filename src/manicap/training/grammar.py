"""Generated sentences and their translations, to train on when no text is given."""

import numpy as np

_WORDS = {
    "noun": [
        "cat",
        "dog",
        "bird",
        "child",
        "farmer",
        "king",
        "horse",
        "apple",
        "river",
        "house",
        "tree",
        "boat",
    ],
    "adjective": ["big", "red", "old", "small", "quiet", "happy", "green", "delicious"],
    "verb": ["sees", "likes", "finds", "follows", "paints", "hears", "carries", "wants"],
    "place": ["near", "under", "behind", "with"],
}


def generate_pairs(count: int, rng: np.random.Generator) -> list[tuple[str, str]]:
    """English sentences, and their translations into an invented language that needs them reordered.

    It spells words backwards, and has no articles. The verb comes last, adjectives follow their noun, and
    "near the tree" becomes "tree near" and goes before its noun.
    """

    def pick(kind: str) -> str:
        return _WORDS[kind][rng.integers(len(_WORDS[kind]))]

    def phrase(depth: int) -> tuple[list[str], list[str]]:
        adjectives, noun = [pick("adjective") for _ in range(rng.integers(3))], pick("noun")
        english, other = ["the", *adjectives, noun], [noun, *adjectives]
        if depth and rng.random() < 0.45:
            place, (inner, translated) = pick("place"), phrase(depth - 1)
            return [*english, place, *inner], [*translated, place, *other]
        return english, other

    pairs = []
    for _ in range(count):
        subject, verb, thing = phrase(2), pick("verb"), phrase(2)
        other = (word[::-1] for word in [*subject[1], *thing[1], verb])
        pairs.append((" ".join([*subject[0], verb, *thing[0]]), " ".join(other)))
    return pairs
