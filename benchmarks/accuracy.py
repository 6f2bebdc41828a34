"""Each capacity beside the values that other programs found on real activations, as a Markdown table."""

import json
import os
from pathlib import Path

import numpy as np

import manicap as mc

folder = Path(os.environ.get("MANICAP_TEST_DATA", Path(__file__).parents[2] / "shared")) / "reference"
print("| Layer | Exact | Reference | Empirical | Reference | Mean-field |\n" + "|---" * 6 + "|")
for kind in ("words", "speakers"):
    with np.load(folder / f"{kind}.npz") as saved:
        for layer, expected in json.loads((folder / f"{kind}.expected.json").read_text()).items():
            manifolds = mc.Manifolds(saved[layer], saved["labels"]).cached()
            cells = [f"{kind}, {int(layer[-2:])}"]
            for measure in ("capacity", "empirical_capacity"):
                found = getattr(mc, measure)(manifolds)
                cells.append(f"{found.capacity:.3f} ± {found.standard_error:.3f}")
                cells.append(f"{expected[measure]:.3f} ± {expected[f'{measure}_se']:.3f}")
            print("|", " | ".join(cells), f"| {mc.meanfield(manifolds).capacity:.3f} |")
