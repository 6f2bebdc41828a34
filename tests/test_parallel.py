import os
import signal
import threading
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manicap.parallel import check_stopping, split, thread_map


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


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, ZeroDivisionError])
def test_trouble_on_one_thread_stops_the_work_nested_on_another(trouble):
    begun, done = threading.Event(), []

    def step(index):
        begun.set()
        time.sleep(0.001)
        done.append(index)

    def task(fails):
        if fails:
            begun.wait()
            raise trouble
        with suppress(Exception):  # as a study does, to spare the other cells
            thread_map(step, range(10_000), 1)

    with pytest.raises(trouble):
        thread_map(task, [True, False], 2)
    assert 0 < len(done) < 10_000
    assert thread_map(abs, [-1, -2], 2) == [1, 2]


def test_ctrl_c_reaches_a_helper_that_the_caller_is_waiting_for():
    begun, done = threading.Event(), []

    def task(_):
        if threading.current_thread() is threading.main_thread():
            begun.wait()
            return
        begun.set()
        for index in range(10_000):
            check_stopping()
            time.sleep(0.001)
            done.append(index)
            if index == 20:
                os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        thread_map(task, range(2), 2)
    assert len(done) < 10_000


def test_an_error_that_is_caught_stops_nothing_outside_its_map():
    def task(index):
        with suppress(ZeroDivisionError):
            thread_map(lambda divisor: 1 / divisor, range(3), 2)
        return index

    assert thread_map(task, range(5), 2) == list(range(5))
