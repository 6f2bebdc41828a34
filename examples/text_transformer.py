"""Does a language model sort sentences by whom they are about, or by what happens in them?

    python examples/text_transformer.py [--model distilbert/distilbert-base-uncased] [--out results/text]

Needs transformers. The sentences are generated from templates, and differ in length.
"""

import argparse
import random
from itertools import product

from transformers import AutoModel, AutoTokenizer

import manicap as mc

SUBJECTS = ["doctor", "farmer", "pilot", "teacher", "singer", "lawyer", "sailor", "painter", "baker", "judge"]
ACTIONS = [
    "slept",
    "laughed",
    "ran away",
    "cooked dinner",
    "lost the keys",
    "read a long letter",
    "bought an old car",
    "fell down the stairs",
    "waited for the last train",
    "planted a tree in the garden",
]
OPENINGS = ["", "yesterday", "as usual", "after the storm", "much to the surprise of the whole town"]
ADJECTIVES = ["", "young", "tired", "very famous", "tall and rather quiet"]


def sentences(n_kinds, n_versions):
    """Every subject with every action, so that neither label tells anything about the other."""
    pick = random.Random(0).sample
    rows = [
        (f"{opening} the {adjective} {subject} {action}.", subject, action)
        for subject, action in product(SUBJECTS[:n_kinds], ACTIONS[:n_kinds])
        for opening, adjective in pick(list(product(OPENINGS, ADJECTIVES)), n_versions)
    ]
    return [list(column) for column in zip(*rows, strict=True)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased", help="a name or a folder")
    parser.add_argument("--kinds", type=int, default=10, help="of subject and of action")
    parser.add_argument("--versions", type=int, default=3, help="of each sentence")
    parser.add_argument("--out", default="results/text")
    options = parser.parse_args(arguments)
    model, tokenizer = AutoModel.from_pretrained(options.model), AutoTokenizer.from_pretrained(options.model)
    texts, subjects, actions = sentences(options.kinds, options.versions)

    # Each sentence is averaged over its own tokens, and one pass serves both labellings.
    layers = mc.extract(model, tokenizer(texts), {"subject": subjects, "action": actions}, reduce="mean")
    results = mc.analyze(layers, out=options.out)

    print(results)
    return results


if __name__ == "__main__":
    main()
