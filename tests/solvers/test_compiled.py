"""A kernel runs whatever is wrong with the cache of compiled code."""

import errno
import os
import runpy

import pytest
from numba import config
from numba.core.caching import IndexDataCacheFile


@pytest.fixture
def define(tmp_path, monkeypatch):
    """A kernel that adds `amount`, as a new process would find it."""
    monkeypatch.setattr(config, "CACHE_DIR", "")

    def run(amount):
        path = tmp_path / "kernels.py"
        path.write_text(f"from manicap.solvers.compiled import kernel\nadd = kernel(lambda x: x + {amount})")
        os.utime(path, (amount, amount))  # by which older versions of numba know a file
        return runpy.run_path(str(path), run_name=__name__)["add"]

    return run


def refuse(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_with_no_folder_to_write_in(define, monkeypatch):
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    add = define(1)
    assert (add(1), add.compiled.stats.cache_path) == (2, None)


def test_a_full_disk_leaves_no_older_code_in_use(define, monkeypatch):
    assert define(1)(1) == 2
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", refuse)
        assert define(20)(1) == 21
    assert define(20)(1) == 21


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_cut_short_is_written_again(define, tmp_path, suffix):
    define(1)(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:30])
    assert [define(1)(1) for _ in range(2)] == [2, 2]
    add = define(1)
    assert (add(1), sum(add.compiled.stats.cache_hits.values())) == (2, 1)
