"""Compare the cochleagram with pycochleagram's, in values and in time, on one thread.

Usage: python benchmarks/cochleagram.py PYCOCHLEAGRAM_CHECKOUT
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
import torch

from manicap.speech.frontends import envelopes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkout", type=Path)
parser.add_argument("--clips", type=int, default=8, help="clips of each kind")
arguments = parser.parse_args()
sys.path.insert(0, str(arguments.checkout))
from pycochleagram.cochleagram import cochleagram  # noqa: E402

data = Path(os.environ.get("MANICAP_TEST_DATA", Path(__file__).parents[2] / "shared")) / "data"
torch.set_num_threads(1)


def read(corpus, n_samples):
    files = sorted(p for p in (data / corpus).rglob("*") if p.suffix in {".flac", ".ogg", ".wav"})
    files = [file for file in files[:: max(1, len(files) // 50)] if soundfile.info(file).frames >= n_samples]
    return np.stack(
        [soundfile.read(file, n_samples, dtype="float32")[0] for file in files[: arguments.clips]]
    )


def timed(function, *inputs):
    start = time.process_time()
    return function(*inputs), (time.process_time() - start) / len(inputs[0]) * 1000


def reference(clips):
    return cochleagram(clips.astype(float), 16000, 50, 20, 8000, 4, None, 200, "power", "np")


print("corpus                  seconds  worst error  pycochleagram ms  manicap ms  ratio  (first call ms)")
for corpus, seconds in [("librispeech", 2), ("arabic_speech_commands", 1)]:
    clips = read(corpus, 16000 * seconds)
    theirs, their_time = timed(reference, clips)
    _, first_time = timed(envelopes, torch.from_numpy(clips))  # builds the filters, as theirs does each call
    ours, our_time = timed(envelopes, torch.from_numpy(clips))
    errors = np.linalg.norm(ours.numpy() - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))
    print(
        f"{corpus:23} {seconds:7} {errors.max():12.2%} {their_time:17.1f} {our_time:11.2f} "
        f"{their_time / our_time:6.0f}  ({first_time:.1f})"
    )
