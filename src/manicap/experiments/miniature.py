"""`demo`: the paper in miniature, with no download."""

import logging
from pathlib import Path

from manicap.data.devices import check_device
from manicap.experiments.speech import measure_speech
from manicap.speech.generate import generate_corpus
from manicap.speech.selection import choose_clips
from manicap.study.results import Results
from manicap.training.by_name import train

logger = logging.getLogger("manicap")

_LAYERS = ["cochleagram", "norm1", "norm2", "relu3", "relu4", "relu5", "pool5", "relu6"]


def demo(
    out: str | Path = "demo",
    *,
    n_words: int = 20,
    n_voices: int = 60,
    epochs: int = 12,
    rng: int = 0,
    device: str = "auto",
) -> Results:
    """Speak isolated words, train a narrow CNN on two thirds of the voices, and measure it on the rest.

    Parameters
    ----------
    out : str or Path, default "demo"
        Gets the corpus, the checkpoints, the results and their report.
    n_words, n_voices, epochs : int, default 20, 60 and 12
    rng : int, default 0
    device : str, default "auto"

    Returns
    -------
    Results
        For words and speakers in each layer, before and after training.

    Examples
    --------
    >>> from manicap.experiments import demo
    >>> demo("demo").plot()  # doctest: +SKIP
    """
    check_device(device)
    out = Path(out).expanduser()
    logger.info(f"1 of 3: speaking {n_words} words in {n_voices} voices.")
    corpus = generate_corpus(out / "corpus", words=n_words, n_voices=n_voices, rng=rng)
    logger.info("2 of 3: training a narrow CNN to name the words.")
    run = train("cnn", corpus, width=0.125, epochs=epochs, out=out / "run", rng=rng, device=device)
    logger.info("3 of 3: measuring it before and after training, on voices that it never heard.")
    voices = run.checkpoints[-1].held_out_speakers
    clips = [
        choose_clips(corpus.select(speakers=voices), by, n_manifolds=n, n_points=m, rng=rng)
        for by, n, m in [("word", n_words, len(voices)), ("speaker", len(voices), n_words)]
    ]
    return measure_speech(
        run.folder, corpus, by=clips, layers=_LAYERS, epochs=[0, "last"], rng=rng, out=out, device=device
    )
