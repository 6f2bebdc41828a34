"""Time and peak memory of extracting and measuring layers far wider than the memory budget.

python benchmarks/wide_layers.py                 1,000 inputs through 2.5 million features (10 GB)
python benchmarks/wide_layers.py --inputs 200

The yardstick is the paper's first step alone: projecting each layer to 5,000 features, timed on a slice.
"""

import argparse
import resource
import sys
import time

import numpy as np
import torch
from torch import nn

import manicap as mc

SLICE = 20_000  # features
PROJECTED = 5000


def network():
    """With a 3 × 128 × 128 input, its layers have 2.5 million features, the widest 786,432."""
    return nn.Sequential(
        nn.Conv2d(3, 48, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(48, 64, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(64, 48, 3, padding=1),
        nn.ReLU(inplace=True),
    )


def projection_seconds(n_inputs, dtype):
    """Per feature, the best of three: (drawing the Gaussian matrix, multiplying by it on every core)."""
    generator = np.random.default_rng(0)
    points = generator.standard_normal((n_inputs, SLICE), dtype=dtype)
    start = time.perf_counter()
    matrix = generator.standard_normal((SLICE, PROJECTED), dtype=dtype)
    drawing, multiplying = time.perf_counter() - start, []
    for _ in range(3):
        start = time.perf_counter()
        points @ matrix
        multiplying.append(time.perf_counter() - start)
    return drawing / SLICE, min(multiplying) / SLICE


def peak_gigabytes():
    """The most resident memory so far, mapped pages and any worker processes included."""
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--inputs", type=int, default=1000)
    parser.add_argument("--memory", type=float, help="extract's budget in bytes")
    options = parser.parse_args()
    torch.manual_seed(0)
    labels = torch.arange(options.inputs) // 20
    images = torch.randn(options.inputs, 3, 128, 128)
    images += 0.5 * torch.randn(int(labels.max()) + 1, 3, 128, 128)[labels]
    budget = {} if options.memory is None else {"memory": options.memory}

    start = time.perf_counter()
    layers = mc.extract(network(), images, labels, **budget)
    extracting = time.perf_counter() - start
    table = mc.analyze(layers).to_pandas()
    total, peak = time.perf_counter() - start, peak_gigabytes()

    widths = table.groupby("layer")["n_features"].first()
    if table["error"].notna().any():
        raise SystemExit(table["error"].dropna().iloc[0])
    gigabytes = 4e-9 * options.inputs * widths.sum()
    print(f"{options.inputs:,} inputs, {len(widths)} layers, {widths.sum():,} features ({gigabytes:.1f} GB)")
    print(f"extract {extracting:.1f} s, with analyze {total:.1f} s, peak resident memory {peak:.2f} GB")
    del layers
    for dtype in (np.float64, np.float32):
        drawing, multiplying = (widths.sum() * part for part in projection_seconds(options.inputs, dtype))
        print(
            f"projecting in {dtype.__name__}: {drawing:.0f} s to draw + {multiplying:.0f} s to multiply = "
            f"{(drawing + multiplying) / total:.1f}× as long"
        )


if __name__ == "__main__":
    main()
