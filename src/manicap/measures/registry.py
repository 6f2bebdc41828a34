"""The measures that a study can run. Each file of this folder registers its own."""

import importlib
import pkgutil
from functools import cache

from manicap import measures
from manicap.measures.declaration import Measure

_registered: dict[str, Measure] = {}


def register(measure: Measure) -> None:
    """Offer a measure to `analyze` and the commands. It replaces any other of the same name."""
    _registered[measure.name] = measure


def registered() -> dict[str, Measure]:
    """Every measure by name, in the order of their ranks."""
    _import_measures()
    return dict(sorted(_registered.items(), key=lambda item: item[1].rank))


@cache
def _import_measures() -> None:
    for module in pkgutil.iter_modules(measures.__path__):
        importlib.import_module(f"{measures.__name__}.{module.name}")
