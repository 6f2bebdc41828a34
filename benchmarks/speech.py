"""The whole of `manicap speech`, in a fresh process, against the model's bare forward passes on its clips.

    python benchmarks/speech.py                                  # 50 × 20, about 1,800 clips
    python benchmarks/speech.py --n-manifolds 20 --n-points 10   # smaller, where start-up weighs more

The bare time leaves out imports, loading the model and preparing the clips. The command's has everything,
through to the report, except the download and numba's one compilation.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers

import manicap as mc

DATA = Path(os.environ.get("MANICAP_TEST_DATA", Path(__file__).parents[2] / "shared")) / "data"


def timed(work: Callable[[], object]) -> np.ndarray:
    """Wall and CPU seconds, with those of child processes."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return np.array([time.perf_counter() - wall, sum(os.times()[:4]) - cpu])


def bare_passes(name: str, sets: list[np.ndarray], batch_size: int) -> np.ndarray:
    model = transformers.AutoModel.from_pretrained(name).eval()
    model = model.encoder if model.config.model_type == "whisper" else model
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    batches = [
        audio[start : start + batch_size] for audio in sets for start in range(0, len(audio), batch_size)
    ]
    total = np.zeros(2)
    with torch.inference_mode():
        for index, batch in enumerate(batches):
            inputs = extractor(list(batch), sampling_rate=16_000, return_tensors="pt")
            if index == 0:
                model(**inputs)
            total += timed(lambda inputs=inputs: model(**inputs))
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--corpus", type=Path, default=DATA / "librispeech", help="running speech")
    parser.add_argument("--by", default="word,speaker")
    parser.add_argument("--n-manifolds", type=int, default=50)
    parser.add_argument("--n-points", type=int, default=20)
    parser.add_argument("--batch-size", type=int, default=8, help="of the bare passes")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    corpus = mc.speech.load_corpus(options.corpus)
    sizes = {"n_manifolds": options.n_manifolds, "n_points": options.n_points}
    sets = [mc.speech.choose_clips(corpus, by, **sizes).read() for by in options.by.split(",")]
    mc.analyze(mc.Manifolds(np.random.default_rng(0).standard_normal((40, 60)), np.arange(40) % 8))
    bare = bare_passes(options.model, sets, options.batch_size)
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("manicap"), "speech", options.model, options.corpus]
        command += ["--by", options.by, "--out", out]
        command += ["--n-manifolds", str(options.n_manifolds), "--n-points", str(options.n_points)]
        whole = timed(lambda: subprocess.run(command, check=True))

    print(f"\n{options.model}, {sum(map(len, sets)):,} clips, {torch.get_num_threads()} torch threads")
    print(f"{'':22}{'wall':>9}{'CPU':>9}")
    print(f"{'bare forward passes':22}{bare[0]:8.1f}s{bare[1]:8.1f}s")
    print(f"{'manicap speech':22}{whole[0]:8.1f}s{whole[1]:8.1f}s")
    print(f"{'ratio':22}{whole[0] / bare[0]:8.2f}×{whole[1] / bare[1]:8.2f}×")


if __name__ == "__main__":
    main()
