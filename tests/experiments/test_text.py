"""`manicap text`: its points are those taken by hand."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from support.hugging_face import given_to_analyze, states, tiny, tokenizer

import manicap as mc
from manicap.experiments.sentences import read_conllu, read_table

SENTENCES = [
    "The/DET owl/NOUN sat/VERB ./PUNCT",
    "cat/NOUN flew/VERB",
    "the/DET dog/NOUN ran/VERB ./PUNCT",
    "the/DET cat/NOUN sat/VERB",
]
# The sentence and the positions of each noun and verb: "The" and "owl" are three tokens, and "flew" four.
PLACES = [(0, 4, 7), (0, 7, 8), (1, 1, 2), (1, 2, 6), (2, 2, 3), (2, 3, 4), (3, 2, 3), (3, 3, 4)]
TEXTS = ["The owl sat .", "cat flew", "the dog ran .", "the cat sat"]
BERT, IDS = tiny("bert"), tokenizer()(TEXTS)["input_ids"]


def line(number, form, upos="_", misc="_"):
    return "\t".join([str(number), form, "_", upos, "_", "Number=Sing", "0", "_", "_", misc]) + "\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    BERT.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture
def treebank(tmp_path):
    blocks = [[line(n, *word.split("/")) for n, word in enumerate(s.split(), 1)] for s in SENTENCES]
    (path := tmp_path / "a.conllu").write_text("".join("".join(block) + "\n" for block in blocks))
    return path


@pytest.mark.parametrize("mask", [False, True])
def test_words_in_their_sentences(model, treebank, monkeypatch, mask):
    found = given_to_analyze(monkeypatch)
    mc.experiments.measure_text(model, treebank, by="upos", n_points=4, mask=mask, layers="2")
    (words,) = found.values()
    expected = [
        states(BERT, input_ids=[*IDS[row][:start], 4, *IDS[row][end:]])[2][start]
        if mask
        else states(BERT, input_ids=IDS[row])[2][start:end].mean(0)
        for row, start, end in PLACES
    ]
    np.testing.assert_allclose(words.points, torch.stack(expected), atol=1e-5)
    assert list(words.labels) == ["NOUN", "VERB"] * 4
    assert list(words.groups) == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(("reduce", "part"), [("mean", slice(None)), ("first", [0])])
def test_sentences_of_a_table(model, tmp_path, monkeypatch, reduce, part):
    found = given_to_analyze(monkeypatch)
    pd.DataFrame({"Sentence": TEXTS, "label": list("abab"), "by": list("xxyy")}).to_csv(tmp_path / "a.csv")
    mc.experiments.measure_text(model, tmp_path / "a.csv", n_points=2, groups="by", reduce=reduce)
    last = list(found.values())[-1]
    expected = [states(BERT, input_ids=ids)[-1][part].mean(0) for ids in IDS]
    np.testing.assert_allclose(last.points, torch.stack(expected), atol=1e-5)
    assert (list(last.labels), list(last.groups)) == (list("abab"), [0, 0, 1, 1])


def test_two_spellings_of_a_label_are_pointed_out(model, tmp_path, monkeypatch, caplog):
    given_to_analyze(monkeypatch)
    pd.DataFrame({"text": TEXTS, "label": ["up", "Up"] * 2}).to_csv(tmp_path / "a.csv")
    mc.experiments.measure_text(model, tmp_path / "a.csv", n_points=2)
    assert "'up' and 'Up' are taken as different labels" in caplog.text


def test_the_command_runs_to_a_report_and_does_not_run_again(model, treebank, tmp_path, cli):
    command = [
        "text",
        model,
        treebank,
        "--by",
        "word,upos",
        "--n-points",
        2,
        "--untrained",
        "--layers",
        "1-2",
    ]
    command += ["--measures", "total_dimension", "--out", tmp_path / "out", "--n-jobs", 1, "--seed", 1]
    assert cli(*command).status == 0
    table = mc.Results.load(tmp_path / "out").to_pandas().query("control == 'none'")
    assert list(table["manifolds"]) == ["word"] * 4 + ["upos"] * 4
    assert list(table["epoch"]) == [0, 0, 1, 1] * 2
    assert table["participation_ratio"].nunique() == 8
    assert (tmp_path / "out" / "report.html").is_file()
    assert "already holds these results" in cli(*command).err


def test_a_sentence_is_spelled_as_it_was_written(tmp_path):
    lines = [line("1-2", "Don't"), line(1, "Do", "AUX"), line(2, "n't", "PART"), line("2.1", "you")]
    lines += [line("3-4", "del"), line(3, "de"), line(4, "el"), line(5, "go", "VERB", "SpaceAfter=No")]
    (tmp_path / "a.conllu").write_text("# text = ignored\n" + "".join(lines) + line(6, "!"), "utf-8-sig")
    ((text, words),) = read_conllu(tmp_path / "a.conllu", ["word", "upos", "number"])
    assert text == "Don't del go!"
    assert [text[word.start : word.end] for word in words] == ["Do", "n't", "go", "!"]
    assert words[0].labels == {"word": "do", "upos": "AUX", "number": "Sing"}
    assert words[-1].labels == {"number": "Sing"}


ROWS = [('He said "no", twice; then left.', {"Label": "1"}), ("NA", {}), ('"Why" is short', {"Label": "2"})]
FRAME = pd.DataFrame({"text": [text for text, _ in ROWS], "label": pd.array([1, None, 2])})
WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path),
    "b.csv": lambda path: path.write_text("My data\n\n" + FRAME.to_csv(sep=";") + ";;\n", "utf-16"),
    "quoted.tsv": lambda path: FRAME.to_csv(path, sep="\t"),
    "plain.tsv": lambda path: FRAME.to_csv(path, sep="\t", quoting=3, lineterminator="\r\n"),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.xlsx": lambda path: FRAME.to_excel(path, startrow=2),
    "a.parquet": lambda path: FRAME.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_tables_as_people_save_them(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert list(read_table(tmp_path / name, None, ["Label"])) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "text,topic\nhello,a\n", {}, "no header with the columns label.*text, topic"),
        ("a.csv", "review,label\nhello,a\n", {}, "--text"),
        ("a.csv", "text,label\nwell, hello,a\n", {}, "Row 2 of a.csv has 3 values"),
        ("a.csv", 'text,label\n"hello,a\nyes,b\n', {}, "Cannot read a.csv"),
        ("a.csv", "text,label\nhello,a\nyes,b\n", {}, "0 of the 2 values of label have 20"),
        ("a.csv", "text,label\n", {"mask": True}, "CoNLL-U"),
        ("a.conllu", "Just a sentence.\n", {}, "not CoNLL-U"),
        ("a.conllu", "1\tcat\tcat\n", {}, "10 columns"),
        ("a.conllu", line(1, "cat"), {"by": "pos"}, "No word of a.conllu has .*upos"),
    ],
)
def test_bad_files(model, tmp_path, name, content, options, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(mc.InputError, match=message):
        mc.experiments.measure_text(model, tmp_path / name, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "never runs"),
        ({"attn_implementation": "someone/kernels"}, "never runs"),
        ({"auto_map": {"AutoModel": "mine.Model"}, "num_hidden_layers": 3}, "lack 16 weights"),
        ({"vocab_size": 10**12}, "GB of memory"),
        ({"model_type": "vit"}, "reads no text"),
        ("pickled weights", "model.safetensors"),
        ("no tokenizer", "has no tokenizer"),
    ],
)
def test_a_repository_that_cannot_be_trusted_or_used(tmp_path, treebank, change, message):
    BERT.save_pretrained(tmp_path)
    if change != "no tokenizer":
        tokenizer().save_pretrained(tmp_path)
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if isinstance(change, dict):
        (tmp_path / "config.json").write_text(json.dumps(BERT.config.to_dict() | change))
    elif change == "pickled weights":
        (tmp_path / "model.safetensors").unlink()
        torch.save(BERT.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(mc.InputError, match=message):
        mc.experiments.measure_text(tmp_path, treebank, n_points=2)
    assert not (tmp_path / "ran").exists()
