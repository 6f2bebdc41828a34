"""Two studies of recorded spikes from the command line, and capacity against the number of neurons.

    python benchmarks/recordings.py [pooled] [separate] [neurons]

The recordings are in data/recordings of MANICAP_TEST_DATA, by default ../shared.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import manicap as mc

FOLDER = Path(os.environ.get("MANICAP_TEST_DATA", Path(__file__).parents[2] / "shared")) / "data/recordings"
COMMANDS = {
    "pooled": "zhang_desimone --labels object --sessions pooled --window 100 --stride 50 --n-points 20 "
    "--permutations 199",
    "separate": "steinmetz --labels side --sessions separate --window 100 --match",
}


def time_command(arguments):
    start = time.perf_counter()
    program = [sys.executable, "-c", "from manicap.cli.main import main; main()", "analyze"]
    subprocess.run([*program, *arguments.split()], cwd=FOLDER, check=True, capture_output=True)
    print(f"{time.perf_counter() - start:5.1f} s  manicap analyze {arguments}")


def neurons():
    """Fewer neurons of one area must not seem better than all of them."""
    cells = mc.read(
        FOLDER / "zhang_desimone", labels="object", sessions="pooled", span=(100, 300), window=200
    )
    columns = ["n_features", "capacity", "capacity_low", "capacity_high", "meanfield_capacity", "incomplete"]
    for sizes in ({"n_points": 20}, {"n_manifolds": 3, "n_points": 5}):
        print(sizes, *columns)
        for n_features in (10, 20, 40, 66, 100, 132):
            options = {"measures": "capacity,meanfield", "control": False, "repeats": 10}
            row = mc.analyze(cells, n_features=n_features, **sizes, **options).to_pandas().iloc[0]
            print(*(f"{value:.3g}" if isinstance(value, float) else value for value in map(row.get, columns)))


if __name__ == "__main__":
    for name in sys.argv[1:] or [*COMMANDS, "neurons"]:
        neurons() if name == "neurons" else time_command(COMMANDS[name])
