"""MATLAB's .mat. Versions 5 to 7 are a format of their own, and 7.3 is HDF5."""

from collections.abc import Iterable
from pathlib import Path

from manicap.errors import InputError
from manicap.files.request import Request
from manicap.files.variable import Variable


def scan(path: Path, request: Request) -> Iterable[Variable]:
    with path.open("rb") as file:
        version = file.read(128)[124:]
    if version in (b"\0\1IM", b"\1\0MI"):
        from manicap.files.formats import matlab5

        return matlab5.scan(path)
    if version in (b"\0\2IM", b"\2\0MI"):
        from manicap.files.formats import matlab73

        return matlab73.scan(path)
    raise InputError(
        f"{path.name} is damaged, cut short, or in Octave's or MATLAB 4's format. "
        "Save it again with save(name, '-v7')."
    )
