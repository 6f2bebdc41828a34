"""The versions that saved results record."""

import platform
from functools import cache
from importlib.metadata import version

import manicap

FORMAT_VERSION = 2


@cache
def current_versions() -> dict[str, str]:
    """The software that results depend on."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba")}
    return {"manicap": manicap.__version__, "python": platform.python_version(), **libraries}
