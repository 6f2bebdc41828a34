import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import manicap as mc

# For each point: its label, its group, and a number that decides its values.
ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(0, 12)), min_size=2, max_size=25)


def made(rows):
    labels, groups, values = np.array([(0, 0, 0), (1, 0, 1), *rows]).T
    points = np.zeros((len(values), 200))
    points[:, 101] = values  # a feature that the quick look for copies passes over
    return mc.Manifolds(points, labels, groups=groups), labels, groups, values


@given(ROWS)
def test_blocks_are_the_points_of_a_label_that_a_group_or_a_copy_connects(rows):
    manifolds, labels, groups, values = made(rows)
    linked = (labels[:, None] == labels) & ((groups[:, None] == groups) | (values[:, None] == values))
    assert manifolds.blocks.tolist() == connected_components(linked)[1].tolist()
    assert manifolds.distinct_sizes.sum() == len(set(zip(labels, values, strict=True)))


@given(ROWS, st.integers(0, 99))
def test_a_shuffle_keeps_blocks_whole_and_each_labels_number_of_them(rows, seed):
    manifolds, labels, *_ = made(rows)
    shuffled, starts = manifolds.shuffled(rng=seed).labels, np.unique(manifolds.blocks, return_index=True)[1]
    assert (shuffled == shuffled[starts][manifolds.blocks]).all()
    assert sorted(shuffled[starts]) == sorted(labels[starts])


def test_a_run_that_holds_every_label_still_does_after_a_shuffle():
    runs, labels = np.repeat(np.arange(6), 12), np.tile(np.repeat(np.arange(4), 3), 6)
    shuffled = mc.Manifolds(np.eye(72), labels, groups=runs).shuffled().labels
    assert (shuffled != labels).any()
    assert all(sorted(shuffled[runs == run]) == sorted(labels[:12]) for run in range(6))


def test_copies_change_neither_the_floor_nor_the_control():
    plain = mc.synthetic.gaussian(8, 6, 60)
    doubled = plain.take(np.tile(np.arange(48), 2))
    for manifolds in (plain.take(np.r_[0:48, 0]), doubled):
        control = mc.analyze(manifolds, measures="capacity").to_pandas().iloc[1]
        assert control.lower_bound == 2 / 6
        assert abs(control.capacity / control.lower_bound - 1) < 0.15
