"""The corpora, trained networks and studies that the paper's experiments share. Each is made on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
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
_WINDOWS = (0.25, 0.5, 1, 2)  # seconds of context


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How large the experiments are. `cnn`, `deepspeech2` and `others` are options of `train`."""

    cnn: dict[str, Any]
    deepspeech2: dict[str, Any]
    others: dict[str, Any] = field(default_factory=dict)
    n_manifolds: int
    n_points: int
    step_ms: float
    #: The kinds of manifold that the recognizer is measured on.
    kinds: tuple[str, ...] = tuple(NOUNS)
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
    """One seed's work, in `folder`, where whatever is finished is found again. See `reproduce` for the rest.

    The **recognizer** is Deep Speech 2, trained here, or else the pretrained `model`.
    """

    folder: Path
    scale: Scale
    words: str | Path | None = None
    sentences: str | Path | None = None
    test: Sequence[str | Path] = ()
    noise: str | Path | None = None
    model: str | None = None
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
        """What the recognizer is measured on: by default, the speakers held out from its training."""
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
            options = {"epochs": epochs, "layers": layers, "measures": "meanfield"}
            self._measure(name, run.folder, self.corpus("words"), by=sets, **options)
        return self._studies[name]

    def epochs_study(self) -> Results:
        """Words at every checkpoint of Deep Speech 2."""
        return self._recognized_words("epochs", measures="meanfield,total_dimension")

    def steps_study(self) -> Results:
        """Words at each time step of the recognizer, before and after training."""
        stages: dict[str, Any] = {"untrained": True} if self.model else {"epochs": "0,last"}
        return self._recognized_words("steps", reduce="steps", step_ms=self.scale.step_ms, **stages)

    def context_study(self) -> Results:
        """Words in the trained recognizer, with a set for each length of clip."""
        return self._recognized_words("context", windows=_WINDOWS, epochs=None if self.model else "last")

    def word_study(self, network: str) -> tuple[Run, Results]:
        """Any speech network trained to name the words, and its word manifolds, each layer read whole."""
        if network == "cnn":
            run = self.cnn("word")
        else:
            options = self.scale.deepspeech2 if network == "deepspeech2" else self.scale.others
            run = self._train(f"{network}-word", network, "words", noise=self.noise, **options)
        if (name := f"{network}-word-whole") not in self._studies:
            words = self.clips(self._unheard("words", run), "word")
            self._measure(name, run.folder, self.corpus("words"), by=words, reduce="flatten", epochs="last")
        return run, self._studies[name]

    def kinds_study(self, number: int) -> Results:
        """Theory, measurement and probe for every kind of manifold of a test corpus, in the recognizer."""
        if (name := f"recognizer-kinds-{number + 1}") not in self._studies:
            corpus, measures = self.test_corpora[number], "capacity,meanfield,empirical_capacity,probe"
            sets = [self.clips(corpus, kind) for kind in self.scale.kinds]
            epochs = None if self.model else "last"
            self._measure(name, self._recognizer(), corpus, by=sets, epochs=epochs, measures=measures)
        return self._studies[name]

    def _recognizer(self) -> str | Path:
        return self.model or self.deepspeech2().folder

    def _recognized_words(self, name: str, *, windows: Sequence[float] = (), **options: Any) -> Results:
        """Words in the recognizer, on the first test corpus. `options` are those of `measure_speech`."""
        if (name := f"recognizer-{name}") not in self._studies:
            words = self.clips(self.test_corpora[0], "word")
            sets = [words.with_window(seconds, name=f"{seconds:g} s") for seconds in windows] or [words]
            options = {"measures": "meanfield", "control": False, **options}
            self._measure(name, self._recognizer(), self.test_corpora[0], by=sets, **options)
        return self._studies[name]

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

    def _measure(self, name: str, model: str | Path, corpus: Corpus, **options: Any) -> None:
        out = self.folder / "studies" / name
        self._studies[name] = measure_speech(
            model, corpus, **options, rng=self.rng, out=out, device=self.device
        )


class Labs(tuple[Lab, ...]):
    """A lab for each seed."""

    def joined(self, study: Callable[[Lab], Results]) -> Results:
        """One study of every lab, under the key `seed`."""
        return Results.concat({lab.rng: study(lab) for lab in self}, key="seed")

    def every_kind(self) -> dict[str, Results]:
        """Each test corpus's `kinds_study`, by the name of its folder."""
        found: dict[str, Results] = {}
        for number, corpus in enumerate(self[0].test_corpora):
            name = corpus.path.resolve().name
            found[f"{name} {number + 1}" if name in found else name] = self.joined(
                partial(Lab.kinds_study, number=number)
            )
        return found
