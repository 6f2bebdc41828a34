import math
from collections import Counter

import jiwer
import numpy as np
import pytest

import manicap as mc
from manicap.training import grammar, setups, texts, train

PAIRS = [(f"the cat, number {n}", f"le chat {n}") for n in range(12)]
pytestmark = pytest.mark.usefixtures("little_generated_data")


@pytest.mark.parametrize("name", mc.networks.NETWORKS)
def test_every_network_trains_without_data_and_is_measured_as_the_command_says(cli, tmp_path, name):
    trained = cli("train", name, "--epochs", 1, "--width", 0.05, "--out", tmp_path)
    assert trained.status == 0
    assert type(mc.networks.load(tmp_path)) is mc.networks.NETWORKS[name]
    if name in ("rnn-lm", "memory-network"):
        assert "manicap.networks.load" in trained.out
        return
    command = trained.out.split("To measure it: manicap ")[1].split()
    measured = cli(
        *command, "--window", 0.5, "--epochs", "last", "--speakers", "all", "--measures", "meanfield"
    )
    assert measured.status == 0 and "Could not" not in measured.err


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mlp", {"activation": "sigmoid"}),
        ("mlp", {"activation": "linear", "loss": "squared"}),
        ("mlp", {"optimizer": "sgd"}),
        ("rnn-embedding", {"cell": "lstm"}),
        ("cnn-embedding", {}),
    ],
)
def test_classifiers_learn_their_training_words(words, tmp_path, name, options):
    run = train(name, words, **options, batch_size=8, out=tmp_path)
    heard = words.select(speakers=run.checkpoints[-1].training_speakers).utterances
    guesses = run.load().classify(np.stack([u.read_clip(u.speech.middle, 1) for u in heard]))["word"]
    assert np.mean([guess == u.text for guess, u in zip(guesses, heard, strict=True)]) > 0.9


def test_the_error_of_dictation_is_that_of_transcribing_each_utterance_alone(sentences, words, tmp_path):
    run = train("attention", sentences, test=words, epochs=30, width=0.25, out=tmp_path)
    guesses = run.load().transcribe(u.read() for u in words.utterances)
    assert run.errors["word_error"] == pytest.approx(jiwer.wer([u.text for u in words.utterances], guesses))
    tokens, weights = run.load().attention_weights(words.utterances[0].read())
    assert tokens == [*guesses[0].split(), "</s>"] and weights.shape == (len(tokens), 13)


def test_a_file_of_pairs_trains_a_translator(tmp_path):
    (tmp_path / "pairs.tsv").write_text("\n".join(map("\t".join, PAIRS)))
    run = train("transformer", tmp_path / "pairs.tsv", epochs=80, out=tmp_path / "run")
    assert sum(run.load().translate(source, beam=3) == target for source, target in PAIRS) == 11
    with pytest.raises(mc.InputError, match="reads text"):
        mc.experiments.measure_speech(run.folder, setups._generated("words"))


def test_both_perplexities_are_of_the_test_text(tmp_path):
    lines = [english for english, _ in grammar.generate_pairs(400, np.random.default_rng(0))]
    (tmp_path / "train.txt").write_text("\n".join(lines[:380]))
    (tmp_path / "test.txt").write_text("\n".join(lines[380:]))
    run = train("rnn-lm", tmp_path / "train.txt", test=tmp_path / "test.txt", epochs=2, out=tmp_path / "run")
    counts = Counter(word for line in lines[:380] for word in [*line.split(), "</s>"])
    logs = [
        math.log(counts[word] / counts.total()) for line in lines[380:] for word in [*line.split(), "</s>"]
    ]
    assert run.errors["unigram_perplexity"] == pytest.approx(math.exp(-np.mean(logs)), rel=1e-3)
    assert run.errors["perplexity"] == pytest.approx(run.load().perplexity(lines[380:]), rel=1e-4)
    assert run.errors["perplexity"] < 0.8 * run.errors["unigram_perplexity"]


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("", "{}\t{}\n"),
        ("\ufeffMy sentences\r\n\r\nSource\tTarget\r\n", "{}\t{}\r\n\r\n"),
        ("", "{}\t{}\tCC-BY 2.0\n"),
        ("", "{} ||| {}\n"),
        ("SOURCE;TARGET\n;\n", "{};{}\n"),
        ("source,target\n", '"{}", "{}"\n'),
        (",english,french\n", '7,"{}\n",{}\n'),
        ("", "1\t{}\t22\t{}\n"),
        ("note\ttarget\tsource\n", "a note\t{1}\t{0}\n"),
    ],
)
def test_pairs_are_read_however_they_were_saved(tmp_path, head, line):
    (tmp_path / "pairs").write_bytes((head + "".join(line.format(*pair) for pair in PAIRS)).encode())
    assert texts.read_pairs(tmp_path / "pairs") == [(a.replace(",", ""), b) for a, b in PAIRS]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("mlp", None, {"activation": "step"}, "gradient is zero"),
        ("mlp", None, {"cell": "gru"}, "takes no cell"),
        ("mlp", None, {"recipe": "paper"}, "must be small"),
        ("rnn-lm", None, {"cell": "tree"}, "gru, lstm or rnn"),
        ("rnn-lm", None, {"optimizer": "newton"}, "adamw, nesterov or sgd"),
        ("rnn-lm", "one line\n" * 20, {}, "1 different sentence"),
        ("rnn-lm", "\n".join("一二三四五六七八九十百"), {}, "No word occurs twice"),
        ("attention", "file\tfichier\npath\tchemin", {}, "2 different sentences"),
        ("memory-network", "a\tb", {}, "takes no corpus"),
        ("attention", "", {}, "no sentence pairs"),
        ("attention", "a,b\nc,d\nwell, yes,oui", {}, "Line 3 .* has 3 columns"),
    ],
)
def test_what_cannot_be_trained_says_why(tmp_path, name, text, options, message):
    (tmp_path / "data.txt").write_text(text or "")
    with pytest.raises(mc.InputError, match=message):
        train(name, None if text is None else tmp_path / "data.txt", **options, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_nothing_in_the_test_data_is_trained_on(words, tmp_path):
    run = train("mlp", words, test=words.select(speakers=words.speakers[:2]), epochs=1, out=tmp_path)
    assert list(run.checkpoints[-1].training_speakers) == words.speakers[2:]
    with pytest.raises(mc.InputError, match="in the test corpus too"):
        train("attention", words, test=words, out=tmp_path / "other")
    assert texts.split_texts(PAIRS, PAIRS[:2], None, "") == (PAIRS[2:], PAIRS[:2])


def test_a_memory_network_tells_similar_keys_apart(tmp_path):
    network = train("memory-network", epochs=5, out=tmp_path).load()
    values = np.random.default_rng(0).integers(10_000, size=(20, 10))
    tables = [
        {f"{stem}{n}": value for n, value in enumerate(row)} for row in values for stem in ("item", 201)
    ]
    assert (
        np.mean([network.recall(key, table) == str(table[key]) for table in tables for key in table]) > 0.95
    )
