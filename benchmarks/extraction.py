"""Extraction beside the bare forward passes, and its memory as the corpus grows.

python benchmarks/extraction.py            BERT-base on 600 sentences, and ResNet-50 on 192 images
python benchmarks/extraction.py --quick    a third of that

The models have random weights, which take as long as trained ones. The bare passes keep nothing, and their
sentences are sorted by length, so that little of their time goes to padding. Times are CPU seconds.
"""

import argparse
import time
import tracemalloc

import numpy as np
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

import manicap as mc

BATCH = 32


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def sentences(count):
    """Of about 25 tokens, drawn from a vocabulary as skewed as a language's."""
    generator = np.random.default_rng(0)
    for _ in range(count):
        yield torch.from_numpy(1 + generator.zipf(1.3, 3 + int(generator.gamma(3, 7)) % 120) % 2000)


@torch.no_grad()
def bare_tokens(model, inputs):
    inputs = sorted(inputs, key=len)
    for start in range(0, len(inputs), BATCH):
        batch = pad_sequence(inputs[start : start + BATCH], batch_first=True)
        model(batch, attention_mask=batch > 0)


@torch.no_grad()
def bare_images(model, images):
    for batch in images.split(BATCH):
        model(batch)


def compare(name, bare, extract):
    first, second = seconds(bare), seconds(extract)
    print(f"{name}: bare {first:.1f} s, extract {second:.1f} s, ratio {second / first:.2f}", flush=True)


def peak_megabytes(model, n_sentences):
    """Python's and NumPy's memory, which holds a record of every sentence kept and all the activations."""
    stream = ({"input_ids": tokens, "labels": tokens % 50} for tokens in sentences(n_sentences))
    tracemalloc.start()
    mc.extract(model, stream, reduce="tokens", n_manifolds=50, n_points=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    scale = 1 if parser.parse_args().quick else 3
    torch.manual_seed(0)

    bert, inputs = transformers.BertModel(transformers.BertConfig()).eval(), list(sentences(200 * scale))
    labels = [tokens % 17 for tokens in inputs]
    bare_tokens(bert, inputs[:4])
    compare(
        f"Every token of {len(inputs)} sentences",
        lambda: bare_tokens(bert, inputs),
        lambda: mc.extract(bert, inputs, labels, reduce="tokens"),
    )

    resnet = transformers.ResNetModel(transformers.ResNetConfig()).eval()
    images, classes = torch.randn(64 * scale, 3, 224, 224), np.arange(64 * scale) % 8
    bare_images(resnet, images[:2])
    for reduce in ("mean", "flatten"):
        compare(
            f"{len(images)} images, {reduce}",
            lambda: bare_images(resnet, images),
            lambda reduce=reduce: mc.extract(resnet, images, classes, reduce=reduce),
        )

    sizes = {"hidden_size": 96, "num_hidden_layers": 2, "intermediate_size": 96}
    small = transformers.BertModel(transformers.BertConfig(**sizes))
    for count in (2_000 * scale, 8_000 * scale):
        print(f"50 × 20 tokens from a stream of {count:,} sentences: {peak_megabytes(small, count):.1f} MB")


if __name__ == "__main__":
    main()
