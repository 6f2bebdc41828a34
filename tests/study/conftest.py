from dataclasses import replace

import pytest

from manicap import Results
from manicap.data.devices import Cost
from manicap.measures import registry
from manicap.measures.declaration import Measure, Value


@pytest.fixture(autouse=True)
def short_report(monkeypatch):
    """The real page takes longer than these studies do. The command's tests write it."""
    monkeypatch.setattr(Results, "report", lambda self, path: path.write_text(self.summary()))


@pytest.fixture
def before_measure(monkeypatch):
    """`before_measure(name, hook)` calls `hook(stack)` each time that a study runs that measure."""

    def install(name, hook):
        measure = registry.registered()[name]

        def function(stack, **options):
            hook(stack)
            return measure.function(stack, **options)

        monkeypatch.setitem(registry._registered, name, replace(measure, function=function))

    return install


@pytest.fixture
def calls(before_measure):
    """The names of the measures that have been run."""
    names = []
    for name in registry.registered():
        before_measure(name, lambda _, name=name: names.append(name))
    return names


@pytest.fixture
def own_measure(monkeypatch):
    """`own_measure(function)` registers the measure "toy", which gives `function(stack, rng)`."""

    def install(function):
        measure = Measure(
            name="toy",
            version=1,
            function=lambda stack, *, rng, n_jobs: [function(stack, rng)],
            cost=lambda size: Cost(0, 0),
            values=(Value("toy", "Toy", role="score", error="standard_error"),),
        )
        monkeypatch.setitem(registry._registered, "toy", measure)

    return install
