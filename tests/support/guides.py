"""Following a page of the docs as a user would. `follow` is a fixture of every test in tests/docs."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest

import manicap as mc

ROOT = Path(__file__).parents[2]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Run a page, and give the names that its Python defined. pip and make lines are checked, not run."""
    monkeypatch.chdir(tmp_path)

    def command(program, *arguments):
        if program == "pip":
            assert re.fullmatch(rf"install \.(\[({'|'.join(EXTRAS)})\])?", " ".join(arguments[:2]))
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        else:
            done = cli(*arguments)
            assert (program, done.status) == ("manicap", 0), done.err

    def run(page):
        text, names = (ROOT / page).read_text(encoding="utf-8"), {}
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            assert language in ("python", "sh"), f"Mark this block as python or sh:\n{block}"
            if language == "python":
                exec(compile(block, page, "exec"), names)
            else:
                for line in block.splitlines():
                    command(*shlex.split(line, comments=True))
        promised = re.findall(r'[`"]([\w/-]+\.(?:png|pdf|html))[`"]', text)
        assert promised and [name for name in promised if not Path(name).is_file()] == []
        return names

    return run


def saved(control="none"):
    table = mc.Results.load("results").to_pandas()
    assert table["error"].isna().all()
    return table[table["control"] == control]


def rises(values):
    return len(values) > 2 and (np.diff(values) > 0).all()
