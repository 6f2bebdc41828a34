"""How does a ResNet trained on photographs untangle handwritten digits?

    python examples/image_model.py [--model microsoft/resnet-50] [--out results/image_model]

Needs transformers and scikit-learn, which bundles the UCI digits (E. Alpaydin and C. Kaynak).
"""

import argparse

import numpy as np
import torch
from sklearn.datasets import load_digits
from transformers import AutoModel

import manicap as mc


def digit_images(per_digit, size):
    """Real 8 × 8 scans, enlarged and scaled as ImageNet models expect."""
    digits = load_digits()
    rows = np.concatenate([np.flatnonzero(digits.target == digit)[:per_digit] for digit in range(10)])
    gray = torch.tensor(digits.images[rows, None] / 16, dtype=torch.float32)
    gray = torch.nn.functional.interpolate(gray, size=size, mode="bilinear")
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (gray - mean) / std, digits.target[rows]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="microsoft/resnet-50", help="a name on the Hub, or a folder")
    parser.add_argument("--per-digit", type=int, default=20)
    parser.add_argument("--size", type=int, default=224, help="pixels along each side")
    parser.add_argument("--out", default="results/image_model")
    options = parser.parse_args(arguments)
    model = AutoModel.from_pretrained(options.model)
    images, labels = digit_images(options.per_digit, options.size)

    # The input and every residual block, with all their features: up to 802,816 in a ResNet-50.
    layers = mc.extract(model, images, labels, layers=["input", "embedder", "encoder.stages.*.layers.*"])
    results = mc.analyze(layers, out=options.out)

    print(results)
    return results


if __name__ == "__main__":
    main()
