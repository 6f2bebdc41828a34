"""A pytest plugin: in an install without some extra, the tests that need it skip."""

import re
from importlib.util import find_spec

import pytest

OF_EXTRAS = """torch accelerate psutil soundfile soxr transformers jiwer espeakng_loader distributed pyarrow
pynwb conllu lightning timm"""
ABSENT = [name for name in OF_EXTRAS.split() if not find_spec(name)]
# As Python, manicap and pandas say it.
WANTED = re.compile(r"(?:No module named '|This needs |tried using: ')(\w+)")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return skipped_for_an_extra((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return skipped_for_an_extra((yield))


def skipped_for_an_extra(report):
    """Turn a failure into a skip if it is for want of an extra. It goes by the text, to cover commands."""
    wanted = WANTED.findall(report.longreprtext) if report.failed else []
    if name := next((name for name in wanted if name in ABSENT), None):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"{name} is not installed")
    return report
