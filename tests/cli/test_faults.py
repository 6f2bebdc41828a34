"""Full disks, closed pipes, Ctrl-C and missing parts: one message each, and no finished work lost."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.fabricated_results import fabricate
from support.study import layers

from manicap import Results
from manicap.errors import MissingExtraError, needs_extra
from manicap.study.folder import claimed

MAIN = "from manicap.cli.main import main; main()"


def python(code, *arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], text=True, **options)


@pytest.fixture
def analyze(tmp_path):
    """The arguments that measure two layers into `tmp_path` / "out"."""
    data = layers(2)
    arrays = {name: layer.points for name, layer in data.items()}
    np.savez(tmp_path / "a.npz", labels=data["layer0"].codes, **arrays)
    return ["analyze", tmp_path / "a.npz", "--n-draws", 20, "--out", tmp_path / "out"]


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def fail_on(patch, name, error):
    """Writing a file of this name stops half-way."""
    write = Path.write_bytes

    def half(path, content):
        if name not in path.name:
            return write(path, content)
        write(path, content[: len(content) // 2])
        raise error

    patch.setattr(Path, "write_bytes", half)


@pytest.mark.parametrize(
    ("name", "error", "status", "opening"),
    [
        ("manicap.json", OSError(errno.ENOSPC, "No space"), 1, "Error: {}: No space."),
        ("report.html", OSError(errno.ENOSPC, "No space"), 1, "Error: {}: No space."),
        ("results.csv", KeyboardInterrupt(), 130, "Stopped."),
    ],
)
def test_a_run_that_ends_while_saving_resumes(cli, analyze, monkeypatch, name, error, status, opening):
    out = analyze[-1]
    with monkeypatch.context() as patch:
        fail_on(patch, name, error)
        ended = cli(*analyze)
    kept = f"What was finished is kept in {out}: run the same again to resume."
    assert (ended.status, ended.err.splitlines()[-1]) == (status, f"{opening.format(out / name)} {kept}")
    assert not list(out.glob(f"*{name}*"))
    again = cli(*analyze, "--format", "csv")
    assert "2 of 2 cells were already measured" in again.err
    assert again.out == (out / "results.csv").read_text()


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(errno.EROFS, "Read-only"), 1, "Error: {}: Read-only.\n"),
        (KeyboardInterrupt(), 130, "Stopped.\n"),
    ],
)
def test_a_report_that_is_not_finished_leaves_the_last_one(
    cli, tmp_path, monkeypatch, error, status, message
):
    fabricate().save(tmp_path)
    page = tmp_path / "report.html"
    before = page.read_bytes()
    fail_on(monkeypatch, page.name, error)
    ended = cli("report", tmp_path, "--title", "New")
    assert (ended.status, ended.err) == (status, message.format(page))
    assert page.read_bytes() == before


def test_a_report_stays_out_of_a_folder_in_use(cli, tmp_path):
    fabricate().save(tmp_path / "run")
    with claimed(tmp_path / "run"):
        refused = cli("report", tmp_path / "run")
        elsewhere = cli("report", tmp_path / "run", "--out", tmp_path / "page.html")
    assert (refused.status, elsewhere.status) == (2, 0)
    assert "Another run is writing" in refused.err


@pytest.mark.parametrize("rest", [b"", b'{"format_version": 1, "table": {"layer": ["\xe8\xa9'])
def test_results_cut_short_are_rewritten_without_measuring(cli, analyze, rest):
    out = analyze[-1]
    first = cli(*analyze)
    (out / "manicap.json").write_bytes(rest)
    refused = cli("report", out)
    assert (refused.status, refused.err.count("\n"), "cut short" in refused.err) == (2, 1, True)
    assert "2 of 2 cells were already measured" in cli(*analyze).err
    width = shutil.get_terminal_size((100, 24)).columns
    assert first.out.startswith(Results.load(out).summary(width=width) + "\n\n")


def test_a_study_outlives_the_reader_of_its_notices(analyze, closed_pipe):
    done = python(MAIN, *analyze, stderr=closed_pipe)
    assert done.returncode == 0
    assert Results.load(analyze[-1]).to_pandas().capacity.count() == 4


def test_a_closed_pipe_ends_the_command_quietly(tmp_path, closed_pipe, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    fabricate().save(tmp_path)
    done = python(MAIN, "report", tmp_path, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (1, "")


def test_each_command_names_the_extra_that_it_needs(analyze):
    commands = {
        "speech model corpus": "speech",
        "train cnn corpus": "speech",
        "cost cnn": "speech",
        "reproduce": "demo",
        "demo": "demo",
        "analyze a.npz --device cuda": "torch",
        "analyze a.npz --scheduler nowhere": "cluster",
    }
    code = """
import contextlib, sys
class Absent:
    def find_spec(name, *_):
        if name in ("torch", "distributed"): raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
from manicap.cli.main import main
for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit): main(command.split())
"""
    said = python(code, *commands, cwd=analyze[1].parent).stderr.splitlines()
    named = [line.split()[-1] for line in said if line.startswith("Error")]
    assert named == [f'".[{extra}]"' for extra in commands.values()]


def test_an_extra_does_not_stand_for_one_that_it_does_not_bring():
    with (
        pytest.raises(MissingExtraError, match=r"\[cluster\]"),
        needs_extra("speech"),
        needs_extra("cluster"),
    ):
        raise ModuleNotFoundError(name="absent")
