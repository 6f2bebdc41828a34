"""Users' activations or recordings. Each format gives `Variable`s, which `read` makes into cells."""

from manicap.files.reader import read

__all__ = ["read"]
