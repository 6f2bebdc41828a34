"""Each public name shows how it is used, and every example in the source runs."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import manicap as mc

SOURCE = Path(mc.__file__).parent
NAMESPACES = ["", "synthetic", "mftma", "speech", "networks", "training", "experiments", "report"]
WITH_EXAMPLES = [
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(
        import_module(name), extraglobs={"np": np, "mc": mc}, optionflags=flags
    )
    plt.close("all")
    assert attempted and not failed


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_each_public_name_has_an_example(namespace):
    module = import_module(f"manicap.{namespace}".rstrip("."))
    own = [
        name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
    ]
    public = {name: getattr(module, name) for name in getattr(module, "__all__", own) if name[0] != "_"}
    documented = {
        name: value for name, value in public.items() if inspect.isclass(value) or inspect.isroutine(value)
    }
    assert [name for name, value in documented.items() if ">>> " not in (value.__doc__ or "")] == []
