"""The corpora, trained networks and studies that the paper's experiments share. Each is made on first use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from manicap import speech
from manicap.errors import InputError
from manicap.experiments.speech import measure_speech
from manicap.speech.corpus import Corpus
from manicap.speech.readers import timit
from manicap.speech.units import NOUNS
from manicap.study.results import Results
from manicap.training.by_name import train
from manicap.training.run import Run

#: Each network's last nonlinear layer.
FINAL = {"cnn": "relu6", "deepspeech2": "rnn5"}


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How large the experiments are. `cnn`, `deepspeech2` and `others` are options of `train`."""

    cnn: dict[str, Any]
    deepspeech2: dict[str, Any]
    others: dict[str, Any] = field(default_factory=dict)
    n_manifolds: int
    n_points: int
    step_ms: float
    #: Options of `generate_corpus` for the corpora that the user does not give, if they may be left out.
    generated: dict[str, dict[str, Any]] = field(default_factory=dict)


SCALES = {
    "small": Scale(
        cnn={"width": 0.125, "epochs": 24},
        deepspeech2={"width": 0.1875, "epochs": 12},
        # A narrow network has too few features to separate more.
        n_manifolds=20,
        n_points=10,
        step_ms=100,
        generated={
            "words": {"words": 20, "n_voices": 60, "n_utterances": 40},
            "sentences": {"words": 20, "n_voices": 60, "n_utterances": 30, "sentence_length": 6},
        },
    ),
    "paper": Scale(
        cnn={"recipe": "paper"}, deepspeech2={"recipe": "paper"}, n_manifolds=50, n_points=20, step_ms=0
    ),
}


@dataclass
class Lab:
    """Works in `folder`, where whatever is finished is found again. `reproduce` documents the rest."""

    folder: Path
    scale: Scale
    words: str | Path | None = None
    sentences: str | Path | None = None
    test: Sequence[str | Path] = ()
    noise: str | Path | None = None
    rng: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        self._corpora: dict[str, Corpus] = {}
        self._runs: dict[str, Run] = {}
        self._studies: dict[str, Results] = {}

    def corpus(self, role: str) -> Corpus:
        """The "words" that the CNNs learn from, or the "sentences" that Deep Speech 2 does."""
        if role not in self._corpora:
            if (path := getattr(self, role)) is not None:
                self._corpora[role] = speech.load_corpus(path)
            elif options := self.scale.generated.get(role):
                self._corpora[role] = speech.generate_corpus(self.folder / role, **options, rng=self.rng)
            else:
                raise InputError(f"At this scale the networks need real speech. Name a corpus with --{role}.")
        return self._corpora[role]

    @cached_property
    def test_corpora(self) -> list[Corpus]:
        """What Deep Speech 2 is measured on: by default, the speakers held out from its training."""
        if self.test:
            return [speech.load_corpus(path) for path in self.test]
        return [self._unheard("sentences", self.deepspeech2())]

    def cnn(self, task: str) -> Run:
        """The CNN trained on words, speakers or both (multitask)."""
        return self._train(f"cnn-{task}", "cnn", "words", task=task, noise=self.noise, **self.scale.cnn)

    def deepspeech2(self) -> Run:
        test = self.test_corpora[0] if self.test else None
        return self._train("deepspeech2", "deepspeech2", "sentences", test=test, **self.scale.deepspeech2)

    def clips(self, corpus: Corpus, kind: str) -> speech.ClipSet:
        """The paper's own set for TIMIT, and otherwise one of this scale's size."""
        if corpus.kind == timit.KIND and f"timit-{kind}s" in speech.PRESETS:
            return replace(speech.choose_clips(corpus, f"timit-{kind}s", rng=self.rng), name=kind)
        sizes: dict[str, Any] = {"n_manifolds": self.scale.n_manifolds, "n_points": self.scale.n_points}
        window = 2.0 if kind == "word" and not corpus.isolated and corpus.kind != timit.KIND else None
        return speech.choose_clips(corpus, kind, **sizes, window=window, rng=self.rng)

    def cnn_study(self, task: str, *, epochs: str | None = "0,last", layers: str | None = None) -> Results:
        """Words and speakers in a CNN, on the speakers that it never heard."""
        name = f"cnn-{task}" + ("" if epochs else "-epochs")
        if name not in self._studies:
            run = self.cnn(task)
            sets = [self.clips(self._unheard("words", run), kind) for kind in ("word", "speaker")]
            self._measure(name, run, self.corpus("words"), by=sets, epochs=epochs, layers=layers)
        return self._studies[name]

    def deepspeech2_study(self, name: str, *, windows: Sequence[float] = (), **options: Any) -> Results:
        """Words in Deep Speech 2, on the first test corpus. `options` are those of `measure_speech`."""
        name = f"deepspeech2-{name}"
        if name not in self._studies:
            words = self.clips(self.test_corpora[0], "word")
            sets = [words.with_window(seconds, name=f"{seconds:g} s") for seconds in windows] or [words]
            self._measure(name, self.deepspeech2(), self.test_corpora[0], by=sets, **options)
        return self._studies[name]

    def word_study(self, network: str) -> tuple[Run, Results]:
        """Any speech network trained to name the words, and its word manifolds, each layer read whole."""
        if network == "cnn":
            run = self.cnn("word")
        else:
            options = self.scale.deepspeech2 if network == "deepspeech2" else self.scale.others
            run = self._train(f"{network}-word", network, "words", noise=self.noise, **options)
        if (name := f"{network}-word-whole") not in self._studies:
            words = self.clips(self._unheard("words", run), "word")
            self._measure(name, run, self.corpus("words"), by=words, reduce="flatten", epochs="last")
        return run, self._studies[name]

    def every_kind(self) -> dict[str, Results]:
        """By test corpus, every measure of every kind of manifold in the trained Deep Speech 2."""
        found = {}
        for number, corpus in enumerate(self.test_corpora, 1):
            if (name := f"deepspeech2-kinds-{number}") not in self._studies:
                sets = [self.clips(corpus, kind) for kind in NOUNS]
                self._measure(name, self.deepspeech2(), corpus, by=sets, epochs="last", measures="all")
            label = corpus.path.resolve().name
            found[f"{label} {number}" if label in found else label] = self._studies[name]
        return found

    def _train(self, name: str, network: str, role: str, **options: Any) -> Run:
        if name not in self._runs:
            out = self.folder / "runs" / name
            self._runs[name] = train(
                network, self.corpus(role), **options, out=out, rng=self.rng, device=self.device
            )
        return self._runs[name]

    def _unheard(self, role: str, run: Run) -> Corpus:
        corpus, held_out = self.corpus(role), run.checkpoints[-1].held_out_speakers
        if len(held_out) < 2:
            raise InputError(
                f"Manifolds are measured on the third of the speakers that training leaves out, so "
                f"{corpus.path} needs at least 6. It has {len(corpus.speakers)}."
            )
        return corpus.select(speakers=held_out)

    def _measure(self, name: str, run: Run, corpus: Corpus, **options: Any) -> None:
        out = self.folder / "studies" / name
        self._studies[name] = measure_speech(
            run.folder, corpus, **options, rng=self.rng, out=out, device=self.device
        )
