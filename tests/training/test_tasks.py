from dataclasses import replace

import jiwer
import numpy as np
import pytest

import manicap as mc
from manicap import InputError
from manicap.training import train
from manicap.training.features import Features

ONE_STEP = {"width": 1 / 32, "epochs": 1, "batch_size": 64}


def spoken(corpus):
    return np.stack([u.read_clip(u.words[0].middle, 1) for u in corpus.utterances])


def test_a_word_network_learns_and_its_error_is_that_of_unheard_speakers(words, tmp_path):
    run = train("cnn", words, width=1 / 16, epochs=30, batch_size=8, out=tmp_path)
    last = run.checkpoints[-1]
    assert sorted(last.training_speakers + last.held_out_speakers) == words.speakers
    unheard = words.select(speakers=last.held_out_speakers)
    guesses = run.load().classify(spoken(unheard))["word"]
    assert run.errors == {"word_error": np.mean(np.array(guesses) != [u.text for u in unheard.utterances])}
    assert run.errors["word_error"] < 1 / 3  # chance is 2/3


def test_word_error_is_that_of_transcribing_each_test_utterance_alone(sentences, words, tmp_path):
    run = train("deepspeech2", words, **ONE_STEP, test=sentences, out=tmp_path)
    assert list(run.checkpoints[0].training_speakers) == words.speakers
    network = run.load()
    guesses = [network.transcribe(u.read()[None])[0] for u in sentences.utterances]
    truths = [u.text.upper() for u in sentences.utterances]
    assert run.errors == {
        "word_error": jiwer.wer(truths, guesses),
        "character_error": jiwer.cer(truths, guesses),
    }


@pytest.mark.parametrize(
    ("task", "held_out", "errors"),
    [
        ("word", None, ["word_error"]),
        ("word", 0, ["word_error"]),
        ("speaker", None, ["speaker_error"]),
        ("multitask", None, ["word_error", "speaker_error"]),
    ],
)
def test_nothing_tested_on_is_trained_on(words, tmp_path, monkeypatch, task, held_out, errors):
    trained, tested, clean = set(), set(), Features.clean
    monkeypatch.setattr(Features, "noisy", lambda self, e, rng: trained.add(e.utterance) or clean(self, e))
    monkeypatch.setattr(Features, "clean", lambda self, e: tested.add(e.utterance) or clean(self, e))
    run = train("cnn", words, task=task, held_out=held_out, **ONE_STEP, out=tmp_path)
    assert list(run.errors) == errors
    assert tested and not trained & tested
    assert {u.speaker for u in trained} == set(words.speakers) - set(run.checkpoints[0].held_out_speakers)


def test_running_speech_gives_two_second_clips_and_speakers_need_no_alignment(sentences, tmp_path):
    assert train("cnn", sentences, **ONE_STEP, out=tmp_path / "words").load().clip_seconds == 2
    bare = replace(sentences, utterances=tuple(replace(u, text="", words=()) for u in sentences.utterances))
    run = train("cnn", bare, task="speaker", held_out=0, **ONE_STEP, out=tmp_path / "speakers")
    assert run.load().labels == {"speaker": sentences.speakers}
    with pytest.raises(InputError, match="no transcribed utterance"):
        train("deepspeech2", bare, **ONE_STEP, out=tmp_path / "text")


def test_other_alphabets_extend_the_labels(sentences, tmp_path):
    french = replace(
        sentences, utterances=tuple(replace(u, text="l'été là-bas") for u in sentences.utterances)
    )
    labels = train("deepspeech2", french, **ONE_STEP, out=tmp_path).load().labels["character"]
    assert "".join(labels) == "_'ABCDEFGHIJKLMNOPQRSTUVWXYZ ÀÉ"


def test_one_speaker_is_tested_on_further_utterances(words, tmp_path):
    alone = words.select(speakers=words.speakers[:1])
    assert (
        train("deepspeech2", alone, **ONE_STEP, out=tmp_path / "text").checkpoints[0].held_out_speakers == ()
    )
    with pytest.raises(InputError, match="1 speaker"):
        train("cnn", alone, task="speaker", **ONE_STEP, out=tmp_path / "speakers")


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        ("resnet", {}, "must be cnn, deepspeech2, mlp"),
        ("deepspeech2", {"task": "speaker"}, "must be text"),
        ("deepspeech2", {"clip_seconds": 1}, "takes no clip_seconds"),
        ("cnn", {"recipe": "big"}, "small or paper"),
        ("cnn", {"epochs": 0}, "epochs"),
        ("cnn", {"learning_rate": -1}, "learning_rate"),
        ("cnn", {"held_out": 6}, "all 6 speakers"),
        ("cnn", {"held_out": ["nobody"]}, "no speaker nobody"),
        ("cnn", {"noise": "missing"}, "no audio in missing"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(words, tmp_path, network, options, message):
    with pytest.raises(InputError, match=message):
        mc.training.train(network, words, **ONE_STEP | options, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
