"""Roughly what each measure costs, which decides where it runs and how many cells a card takes at once."""

from manicap.data.devices import Cost, Size


def exact(size: Size) -> Cost:
    n = size.n_points
    return Cost(n**2 * (size.width + 4 * n + 8000) / 4e10, 100 * n * (n + 200))


def meanfield(size: Size) -> Cost:
    each = size.n_points / size.n_manifolds
    seconds = size.n_points * each * (size.width / 2e10 + 5e-7) + size.n_manifolds**2 / 1e5
    blocks = size.n_points * min(each, size.width) + 2 * each**2
    doubles = blocks + 4 * size.n_manifolds * (size.width + 2 * size.n_manifolds)
    return Cost(seconds, 8 * doubles)


def total_dimension(size: Size) -> Cost:
    fewer, more = sorted([size.n_points, size.width])
    side = fewer if 2 * fewer <= more else size.n_points
    return Cost(side**2 * (more + 2 * side) / 4e10, 40 * side**2)


def empirical(size: Size) -> Cost:
    seconds, card_bytes = exact(size)
    return Cost(seconds + size.n_points**2 * min(size.n_points, size.width) / 1e9, card_bytes)


def probe(size: Size) -> Cost:
    n = size.n_points
    return Cost(n * (n * size.width / 4e10 + min(n, size.width) * size.n_manifolds / 2e7), 50 * n**2)
