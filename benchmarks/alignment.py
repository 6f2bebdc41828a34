"""`manicap speech` by word on ten hours of speech, with alignments and without.

    python benchmarks/alignment.py                    # wav2vec2, 50 words × 20 clips
    python benchmarks/alignment.py --quick            # 10 × 10
    python benchmarks/alignment.py --model openai/whisper-tiny

The corpus is the LibriSpeech sample, linked as often as it takes, each time under new speakers. Each command
runs in a fresh process with an empty cache, through to its report.
"""

import argparse
import logging
import math
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from speech import DATA, timed

import manicap as mc


def link_corpus(folder: Path, hours: float) -> None:
    """Fill `folder`/audio with recordings and transcripts, and `folder`/alignments with their TextGrids."""
    sample = DATA.resolve() / "librispeech"
    utterances = mc.speech.load_corpus(sample).utterances
    grids = {path.stem: path for path in sample.rglob("*.TextGrid")}
    (folder / "alignments").mkdir()
    for copy in range(math.ceil(3600 * hours / sum(utterance.duration for utterance in utterances))):
        for utterance in utterances:
            name, home = f"{copy}x{utterance.audio.stem}", folder / "audio" / f"{copy}x{utterance.speaker}"
            home.mkdir(parents=True, exist_ok=True)
            (home / f"{name}.flac").symlink_to(utterance.audio)
            (home / f"{name}.txt").write_text(utterance.text)
            (folder / "alignments" / f"{name}.TextGrid").symlink_to(grids[utterance.audio.stem])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--quick", action="store_true")
    options, passed_on = parser.parse_known_args()
    logging.disable(logging.WARNING)
    mc.analyze(mc.synthetic.gaussian(8, 5, 60))  # so that neither command compiles the solvers
    times = {}
    with tempfile.TemporaryDirectory() as temporary:
        link_corpus(folder := Path(temporary), options.hours)
        command = [Path(sys.executable).with_name("manicap"), "speech", options.model, folder / "audio"]
        command += [*passed_on, *["--n-manifolds", "10", "--n-points", "10"] * options.quick]
        environment = os.environ | {"MANICAP_CACHE": str(folder / "cache")}
        for name, given in {"with": ["--alignments", folder / "alignments"], "without": []}.items():
            whole = [*command, *given, "--out", folder / name]
            times[name] = timed(partial(subprocess.run, whole, check=True, env=environment))
    print(f"\n{options.model}, {options.hours:g} hours\n{'':20}{'wall':>9}{'CPU':>9}")
    for name, (wall, cpu) in times.items():
        print(f"{name + ' alignments':20}{wall:8.1f}s{cpu:8.1f}s")
    wall, cpu = times["without"] / times["with"]
    print(f"{'ratio':20}{wall:8.2f}×{cpu:8.2f}×")


if __name__ == "__main__":
    main()
