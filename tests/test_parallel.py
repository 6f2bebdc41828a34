import pytest
from hypothesis import given
from hypothesis import strategies as st

from manicap.parallel import split, thread_map


@given(st.integers(0, 40), st.integers(1, 4))
def test_nested_maps_keep_their_order(count, n_jobs):
    table = thread_map(lambda i: thread_map(lambda j: i * j, range(i), n_jobs), range(count), n_jobs)
    assert table == [[i * j for j in range(i)] for i in range(count)]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_an_error_on_any_thread_reaches_the_caller(n_jobs):
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda i: 1 / (i - 25), range(50), n_jobs)


@given(st.integers(1, 500), st.integers(1, 60))
def test_slices_cover_the_range_once(total, most):
    parts = [range(total)[part] for part in split(total, most)]
    assert [index for part in parts for index in part] == list(range(total))
    assert max(map(len, parts)) <= most
