"""Train the paper's two networks at full size on generated speech, both at once, and draw their curves.

    python benchmarks/full_size.py                                       # for a GPU
    python benchmarks/full_size.py --width 0.05 --words 5 --epochs 1     # a rehearsal, for any machine

`--out` gets full-size.png and, for each network, its loss and error rates by epoch and its word capacity by
layer. A network whose tables are already there is not trained again.
"""

import argparse
import logging
import multiprocessing
import signal
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pandas as pd

import manicap as mc
from manicap.report import Axis, Chart, Lines, Series
from manicap.report.chart import COLORS, GREY, MARKERS

TITLES = {"cnn": "CNN", "deepspeech2": "Deep Speech 2"}
LAYERS = {
    "cnn": "cochleagram,norm?,relu[3-6],pool5",
    "deepspeech2": "spectrogram,hardtanh?,rnn?",
}
N_VOICES, N_POINTS = 60, 20


def train_and_measure(name: str, options: argparse.Namespace) -> None:
    import torch

    logging.basicConfig(format=f"%(relativeCreated)7d ms {name}: %(message)s")
    logger = logging.getLogger("manicap")
    logger.setLevel(logging.INFO)
    torch.set_num_threads(max(1, torch.get_num_threads() // len(TITLES)))
    logger.info(torch.cuda.get_device_name() if torch.cuda.is_available() else "There is no GPU.")
    # Each voice says each word twice alone, or about five times in sentences of six.
    said = {"n_utterances": 2 * options.words}
    if name == "deepspeech2":
        said = {"n_utterances": round(0.8 * options.words), "sentence_length": 6}
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        corpus = mc.speech.generate_corpus(
            Path(scratch, "corpus"), words=options.words, n_voices=N_VOICES, **said
        )
        limit = threading.Timer(options.seconds, signal.raise_signal, [signal.SIGINT])
        limit.start()
        try:
            with suppress(KeyboardInterrupt):
                mc.training.train(name, corpus, width=options.width, epochs=options.epochs, out=run)
        finally:
            limit.cancel()
        curve = mc.training.Run(run, tuple(mc.networks.checkpoints(run))).to_pandas()
        curve.to_csv(options.out / f"{name}-curve.csv", index=False)
        results = mc.experiments.measure_speech(
            run,
            corpus,
            n_points=N_POINTS,
            layers=LAYERS[name],
            epochs="0,last",
            measures="capacity",
            control=False,
        )
        results.to_pandas().to_csv(options.out / f"{name}-capacity.csv", index=False)
        logger.info(f"\n{curve.to_string(index=False)}\n{results.summary()}")


def chart(name: str, folder: Path) -> Chart:
    curve, table = (pd.read_csv(folder / f"{name}-{kind}.csv") for kind in ("curve", "capacity"))
    before, after = (cells for _, cells in table.groupby("epoch"))
    epochs = Axis("Epoch", [f"{epoch:g}" for epoch in curve.epoch.round(1)])
    loss, error = (
        [Series("Trained", curve.index, values)] for values in (curve.loss, 100 * curve.word_error)
    )
    places = range(len(after))
    capacities = [
        Series("Trained", places, after.capacity),
        Series("Untrained", places, before.capacity, COLORS[1], MARKERS[1]),
        Series("Lower bound", places, after.lower_bound, GREY, role="reference"),
    ]
    panels = [
        Lines("Training loss", epochs, Axis("", from_zero=True), loss),
        Lines("Word error, unheard voices (%)", epochs, Axis("", from_zero=True), error),
        Lines("Word capacity", Axis("", list(after.layer)), Axis("", from_zero=True), capacities),
    ]
    return Chart(TITLES[name], panels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--width", type=float, default=1)
    parser.add_argument("--words", type=int, default=50)
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=3600, help="stop training after this long")
    parser.add_argument("--out", type=Path, default=Path("full-size"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    workers = [
        multiprocessing.get_context("spawn").Process(target=train_and_measure, args=(name, options))
        for name in TITLES
        if not (options.out / f"{name}-capacity.csv").exists()
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit(1)
    mc.report.draw([chart(name, options.out) for name in TITLES]).savefig(options.out / "full-size.png")


if __name__ == "__main__":
    main()
