"""Do intervals and tests keep their promises? Run each file with `python -m benchmarks.calibration.NAME`."""

import os
import sys
from pathlib import Path

_REPOSITORY = Path(__file__).parents[2]
DATA = Path(os.environ.get("MANICAP_TEST_DATA", _REPOSITORY.parent / "shared"))

# The tests calibrate against the same populations, so those live in tests/support.
sys.path.insert(0, str(_REPOSITORY / "tests"))
