"""From one unit to attention: Takahiro Shinozaki's lecture "Neural networks", worked in code.

    python examples/lecture.py [--out results/lecture]

Each step prints what it finds, and checks it. Needs the demo extra, and about a minute.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.autograd.functional import jacobian

import manicap as mc
from manicap.networks.lecture.mlp import ACTIVATIONS, perceptron

vector = partial(torch.tensor, dtype=torch.float64)


def check(what, found, expected, tolerance=1e-6):
    found, expected = (torch.as_tensor(x, dtype=torch.float64).detach().numpy() for x in (found, expected))
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0, err_msg=what)
    print(f"  {what}: {np.array2string(found.ravel(), precision=4, threshold=6, suppress_small=True)}")


def finite_differences(function, x, step=1e-6):
    """The Jacobian (outputs, inputs), by nudging one input at a time."""
    nudges = step * torch.eye(len(x), dtype=x.dtype)
    return torch.stack([(function(x + nudge) - function(x - nudge)) / (2 * step) for nudge in nudges], dim=-1)


def one_unit():
    """A unit is y = h(w·x + b). The bias is one more weight, on an input that is always 1."""
    w, b, x = vector([0.5, -1]), 0.5, vector([2, 2])
    total = torch.cat([w, vector([b])]) @ torch.cat([x, vector([1])])
    for name, expected in {"linear": -0.5, "step": 0, "hinge": 0, "sigmoid": 1 / (1 + np.exp(0.5))}.items():
        check(f"{name} unit", ACTIVATIONS[name]()(total), expected)


def softmax():
    """Softmax turns scores into probabilities.

    Exercise 5.1: all its outputs have one denominator, and their numerators add up to it, so they sum to 1.
    """
    check("softmax(-1, 2, 1)", vector([-1, 2, 1]).softmax(0), [0.0351, 0.7054, 0.2595], 5e-5)
    check("softmax(16, 8, 12)", vector([16, 8, 12]).softmax(0), [0.9817, 0.0003, 0.0180], 5e-5)
    check("the sum of 100 outputs", torch.randn(100).double().softmax(0).sum(), 1)


def chain_rule():
    """Derivatives multiply along a path, as Jacobians do, and add over branches.

    Exercise 5.2: for a sigmoid h of y = ax + b, dh/dx = dh/dy · dy/dx = h(1 − h) · a.
    """
    a, b, x = 3, -1, vector([0.7])
    h = (a * x + b).sigmoid()
    check("a·h·(1 − h)", a * h * (1 - h), finite_differences(lambda x: (a * x + b).sigmoid(), x)[0])

    g, f, x = (
        perceptron([3, 2], "sigmoid").double(),
        perceptron([2, 2], "sigmoid").double(),
        vector([1, -1, 2]),
    )
    check("∂z/∂y · ∂y/∂x", jacobian(f, g(x)) @ jacobian(g, x), finite_differences(lambda x: f(g(x)), x))

    by_first, by_second = jacobian(torch.dot, (x.sin(), x.square()))
    both = by_first @ jacobian(torch.sin, x) + by_second @ jacobian(torch.square, x)
    check("the sum over two branches", both, finite_differences(lambda x: x.sin() @ x.square(), x))


def gradient_descent():
    """Back-propagation is that rule, from the error backwards. Here it teaches a perceptron exclusive or."""
    network = nn.Sequential(perceptron([2, 8], "sigmoid"), nn.Linear(8, 1))
    inputs, targets = 2 * torch.tensor([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), torch.tensor([0.0, 1, 1, 0])
    for _ in range(3000):
        error = 0.5 * (network(inputs)[:, 0] - targets).square().sum()
        gradients = torch.autograd.grad(error, [*network.parameters()])
        for weights, gradient in zip(network.parameters(), gradients, strict=True):
            weights.data -= 0.1 * gradient
    check("exclusive or", network(inputs)[:, 0], targets, 0.05)


def through_time():
    """Unfolded, a recurrent network is a deep one whose layers share weights, so their gradients add."""
    inputs, shared = torch.randn(6, 3).double(), 0.5 * torch.randn(9).double()

    def error(weights_by_step):
        state = torch.zeros(3).double()
        for x, weights in zip(inputs, weights_by_step, strict=True):
            state = torch.tanh(weights.view(3, 3) @ state + x)
        return state.square().sum()

    by_step = jacobian(error, shared.expand(6, 9))
    check(
        "the gradient, summed over 6 steps",
        by_step.sum(0),
        finite_differences(lambda w: error([w] * 6), shared),
    )


def memory(out):
    """A memory network looks a query up by attending over the keys. It never trains on this table."""
    network = mc.training.train("memory-network", epochs=4, out=out / "memory-network").load()
    prices = {"Apple": 120, "Banana": 100, "Durian": 5500}
    check("the three prices", [int(network.recall(fruit, prices)) for fruit in prices], [*prices.values()])


def attention(out):
    """With attention, a decoder looks up the input in the same way, for each word that it writes."""
    network = mc.training.train("attention", task="translation", epochs=4, out=out / "attention").load()
    sentence = "the old king sees the red apple"
    print(f"  {sentence} → {network.translate(sentence, beam=4)}")
    check("each word's weights sum to 1", network.attention_weights(sentence)[1].sum(1) - 1, 0, 1e-5)
    network.plot_attention(sentence).savefig(out / "attention.png")


def cost():
    """K samples through S layers of T units take K·S·T² multiply-adds.

    Exercise 5.3: 10¹⁶ operations at 10⁹ a second take 10⁷ seconds, which is 116 days.
    """
    # A tenth as wide as the slide's example, on a hundred times as many samples.
    found = mc.training.cost("mlp", n_layers=10, n_units=400, n_examples=1e10, flops=1e9)
    check("K·S·T², in units of 10¹⁶", found.total_multiply_adds / 1e16, 1.6)
    check(
        "days for 10¹⁶ operations",
        1e16 * found.forward_seconds / (2 * found.total_multiply_adds) / 86_400,
        115.74,
        0.01,
    )


def untangling(out):
    """What did training do inside? Each word's clips form a manifold, which later layers untangle."""
    corpus = mc.speech.generate_corpus(out / "corpus", words=10, n_voices=30)
    run = mc.training.train("cnn-embedding", corpus, out=out / "cnn-embedding")
    options = {"n_manifolds": 10, "n_points": 10, "epochs": "0,last", "layers": "filterbank,*relu*,embedding"}
    results = mc.experiments.measure_speech(run.folder, corpus, **options, out=out)
    print(results)
    return results


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results/lecture"))
    out = parser.parse_args(arguments).out
    torch.manual_seed(0)
    for step in (
        one_unit,
        softmax,
        chain_rule,
        gradient_descent,
        through_time,
        memory,
        attention,
        cost,
        untangling,
    ):
        print(f"\n{step.__doc__.splitlines()[0]}")
        results = step(out) if step in (memory, attention, untangling) else step()
    return results


if __name__ == "__main__":
    main()
