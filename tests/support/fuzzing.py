"""Damaged copies of the files in `support.files`. For a long run: python -m support.fuzzing 1000"""

import io
import logging
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from support.files import FORMS, save

from manicap import InputError, read

FILE_FORMS = [form for form in FORMS if not form.startswith("folder")]


def damaged(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.7:
        return _damaged_inside(content, rng)
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, length = rng.integers(len(content) + 1), rng.integers(1, 40)
        match rng.integers(6):
            case 0:
                del content[at : at + length]
            case 1:
                content[at:at] = rng.choice([b'"', b",", b";", b"\n", b"\t", b"9" * 12, rng.bytes(length)])
            case 2:
                content[at // 4 * 4 : at // 4 * 4 + 4] = rng.choice([b"\xff\xff\xff\x7f", b"\xff" * 4])
            case _:
                content[at : at + 1] = rng.bytes(1)
    return bytes(content)


def _damaged_inside(content, rng):
    """With the checksums right, so that the damage reaches the parser behind them."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        chosen = rng.choice(old.namelist())
        for member in old.infolist():
            data = old.read(member)
            new.writestr(
                member.filename,
                damaged(data, rng) if member.filename == chosen else data,
                member.compress_type,
            )
    return result.getvalue()


def outcomes(form, folder, seeds):
    """How many damaged copies were read, and how many refused. Any other failure is raised."""
    path, options = save(form, folder)
    content, counts = path.read_bytes(), Counter()
    for seed in seeds:
        # A new file, since the last one may still be mapped.
        path.unlink()
        path.write_bytes(damaged(content, np.random.default_rng(seed)))
        try:
            counts["read"] += all(cell.load().n_manifolds > 1 for cell in read(path, **options).cells)
        except InputError:
            counts["refused"] += 1
        except Exception as error:
            error.add_note(f"{form}, seed {seed}")
            raise
    return counts


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("error")
    for form in sys.argv[2:] or FILE_FORMS:
        with tempfile.TemporaryDirectory() as folder:
            print(form, dict(outcomes(form, Path(folder), range(int(sys.argv[1])))), flush=True)
