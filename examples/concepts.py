"""Draw the picture in docs/concepts.md: two sketches, and the curves that define capacity.

python examples/concepts.py [--out concepts.png]
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

import manicap as mc

CENTERS = np.array([[-1.0, 0.9], [-1.1, -0.8], [1.0, 1.0], [1.1, -0.9]])
SIDES = ["#0072B2", "#0072B2", "#D55E00", "#D55E00"]


def sketch(axes, title, spread):
    rng = np.random.default_rng(3)
    for center, color, marker in zip(CENTERS, SIDES, "o^sD", strict=True):
        points = rng.standard_normal((10, 2))
        points = center + spread * (points - points.mean(axis=0))
        axes.fill(*points[ConvexHull(points).vertices].T, color=color, alpha=0.2)
        axes.plot(*points.T, marker, color=color, markersize=3.5)
    axes.set(title=title, xlabel="Feature 1", ylabel="Feature 2", xticks=[], yticks=[])
    axes.set(xlim=(-3.7, 3.2), ylim=(-3.2, 4.3))


def curve(axes, name, radius, color):
    manifolds = mc.synthetic.balls(20, 10, 200, radius=radius, dimension=12)
    found = mc.empirical_capacity(manifolds)
    axes.plot(found.dimensions, found.separable_fractions, ".-", color=color)
    axes.plot([found.critical_dimension] * 2, [0, 0.5], ":", color=color)
    label = f"{name}\n20 / {found.critical_dimension:.1f} = {found.capacity:.2f}"
    axes.text(found.critical_dimension + 2, 1.06, label, color=color, ha="center")
    return found.capacity


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", default="concepts.png")
    options = parser.parse_args(arguments)
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    tangled, untangled, curves = figure.subplots(1, 3, width_ratios=[1, 1, 1.4])

    sketch(tangled, "Tangled: no line splits the colours", 0.85)
    sketch(untangled, "Untangled: a line does", 0.27)
    untangled.plot([-0.15, 0.15], [-3, 3], "--", color="black")
    arrow = {"arrowstyle": "->"}
    untangled.annotate("a manifold", (-1.2, 1.4), (-3, 2.5), arrowprops=arrow)
    untangled.annotate("a readout", (-0.1, -2.2), (0.9, -2.8), arrowprops=arrow)

    capacities = curve(curves, "Untangled", 0.5, "#009E73"), curve(curves, "Tangled", 2.0, "#555555")
    curves.axhline(0.5, color="lightgray", zorder=0)
    curves.set(title="Capacity of 20 manifolds", xlabel="Features", ylabel="Fraction of splits separable")
    curves.set(xlim=(0, None), ylim=(0, 1.27), yticks=[0, 0.5, 1])
    figure.savefig(options.out, dpi=110)
    return capacities


if __name__ == "__main__":
    main()
