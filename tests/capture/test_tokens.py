"""A point for each labelled position or word."""

from collections import Counter

import numpy as np
import pytest
import torch
import transformers
from support.capture import Net, assert_points, noise
from support.hugging_face import states, tiny, tokenizer
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

import manicap as mc
from manicap.capture.sampling import Sample

WORDS = [["the", "owl", "sat"], ["cat", "flew"], ["the", "dog", "ran", "up", "."]]
TAGS = [[None, "noun", "verb"], ["noun", "verb"], [None, "noun", "verb", None, None]]
# After [CLS], "owl" is three tokens and "flew" four.
POSITIONS = [(0, [2, 3, 4]), (0, [5]), (1, [1]), (1, [2, 3, 4, 5]), (2, [2]), (2, [3])]
BERT, TOKENIZER = tiny("bert"), tokenizer()
IDS = TOKENIZER(WORDS, is_split_into_words=True)["input_ids"]
LAST = [states(BERT, input_ids=ids)[-1] for ids in IDS]


def encoded(words=WORDS, **options):
    return TOKENIZER(words, is_split_into_words=True, **options)


FORMS = {
    "unpadded": encoded,
    "padded": lambda: encoded(padding=True, return_tensors="pt"),
    "on the left": lambda: encoded(padding="max_length", max_length=12, padding_side="left"),
    "one by one": lambda: [encoded(words, return_tensors="pt") for words in WORDS],
    "a field": lambda: [{**(one := encoded(words)), "word_ids": one.word_ids()} for words in WORDS],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("subword", "part"), [("mean", slice(None)), ("first", [0]), ("last", [-1])])
def test_a_label_for_each_word(form, subword, part):
    words = mc.extract(BERT, FORMS[form](), TAGS, reduce="tokens", subword=subword)["encoder.layer.1"]
    assert_points(words, [LAST[row][positions][part].mean(0) for row, positions in POSITIONS])
    assert list(words.labels) == ["noun", "verb"] * 3
    assert list(words.groups) == [0, 0, 1, 1, 2, 2]


def test_the_words_of_a_pair_of_texts_follow_each_other():
    pairs = TOKENIZER([["the", "cat"]] * 2, [["dog", "ran"]] * 2, is_split_into_words=True)
    found = mc.extract(BERT, pairs, [[None, "a", "b", None]] * 2, reduce="tokens")["encoder.layer.1"]
    assert_points(found, states(BERT, **{name: rows[0] for name, rows in pairs.items()})[-1][[2, 4, 2, 4]])


def test_truncated_words_give_no_point():
    layers = mc.extract(BERT, encoded(truncation=True, max_length=5), TAGS, reduce="tokens")
    assert list(layers["embeddings"].groups) == [0, 1, 1, 2, 2]


@pytest.mark.parametrize("form", ["ragged", "tensor", "field", "loader"])
def test_a_label_for_each_position(form):
    codes = [torch.full((len(ids),), -100) for ids in IDS]
    for point, (row, positions) in enumerate(POSITIONS):
        codes[row][positions[0]] = point % 2
    batch = dict(encoded(padding=True, padding_side="left", return_tensors="pt"))
    tensor = pad_sequence(codes, batch_first=True, padding_value=-100, padding_side="left")
    items = [{"input_ids": ids, "labels": row} for ids, row in zip(IDS, codes, strict=True)]
    inputs, labels = {
        "ragged": (batch, [[None if code < 0 else code for code in row.tolist()] for row in codes]),
        "tensor": (batch, tensor),
        "field": (batch | {"labels": tensor}, None),
        "loader": (DataLoader(items, 2, shuffle=True), None),
    }[form]
    found = mc.extract(BERT, inputs, labels, reduce="tokens")["encoder.layer.1"]
    assert_points(found, [LAST[row][positions[0]] for row, positions in POSITIONS])
    assert list(found.labels) == [0, 1] * 3


def test_tokens_beside_whole_sentences_and_groups_of_sentences():
    labels, reduce = {"tag": TAGS, "topic": ["a", "b", "a"]}, {"tag": "tokens", "topic": "mean"}
    cells = mc.extract(BERT, encoded(), labels, reduce=reduce, groups=["x", "y", "y"])
    assert_points(cells["topic"]["encoder.layer.1"], [state.mean(0) for state in LAST])
    assert list(cells["tag"]["embeddings"].groups) == [0, 0, 1, 1, 1, 1]


def test_labels_for_the_decoder_measure_the_decoder():
    model, sources = tiny("t5"), torch.randint(5, 50, (3, 4))
    labels = torch.tensor([[7, 8, -100, -100], [8, 7, 7, 8], [7, -100, -100, -100]])
    layers = mc.extract(model, {"input_ids": sources, "labels": labels}, reduce="tokens")
    assert list(layers) == ["decoder.embed_tokens", "decoder.block.0", "decoder.final_layer_norm"]
    hidden = model(sources, labels=labels, output_hidden_states=True).decoder_hidden_states
    assert_points(layers["decoder.block.0"], hidden[1][labels > 0])


def test_a_decoder_that_shifts_the_input_itself_is_not_measured_at_the_inputs_positions():
    sizes = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")}
    model = transformers.BartModel(transformers.BartConfig(vocab_size=200, d_model=8, **sizes))
    layers = mc.extract(model, encoded(), TAGS, reduce="tokens")
    assert list(layers) == ["encoder.layernorm_embedding", "encoder.layers.0", "encoder.layers.1"]


def test_labels_for_the_frames_of_a_layer():
    model, x = nn.Sequential(nn.Conv1d(3, 4, 2, stride=2), nn.Conv1d(4, 5, 2)), noise(4, 3, 12)
    layers = mc.extract(model, x, [list("aabbcc")] * 4, reduce="tokens")
    assert list(layers) == ["0"]
    assert_points(layers["0"], model[0](x).mT.flatten(0, 1))


def test_points_are_sampled_first_and_each_of_their_sentences_runs_once():
    ran, sentences = [], torch.arange(1, 1501).view(300, 5)
    model = Net(lambda m, x: ran.extend(x[:, 0].tolist()) or m.embed(x), embed=nn.Embedding(1501, 3))
    model.embed.weight.data[:, 0] = torch.arange(1501)
    labels = {
        "seventh": sentences % 7,
        "rare": torch.where(sentences % 50 < 2, sentences % 50, sentences + 9),
    }
    options = {"reduce": "tokens", "n_manifolds": 4, "n_points": 6, "layers": "embed", "time_axis": 1}
    cells = mc.extract(model, sentences, labels, **options)
    seventh, rare = (cells[name]["embed"] for name in labels)
    assert (list(seventh.sizes), list(rare.sizes)) == ([6] * 4, [6] * 2)
    assert list(seventh.points[:, 0] % 7) == list(seventh.labels)
    needed = {(token - 1) // 5 * 5 + 1 for each in (seventh, rare) for token in each.points[:, 0]}
    assert sorted(ran[5:]) == sorted(needed)  # after the probe's five


def test_every_item_is_as_likely_to_be_sampled():
    counts = Counter()
    for seed in range(2000):
        sample = Sample(2, 2, seed)
        for item in range(24):
            sample.offer(item % 3, item)
        counts.update(item for _, item in sample.chosen("labels"))
    expected = 2000 * 4 / 24
    assert np.abs(np.array([counts[item] for item in range(24)]) - expected).max() < 4 * expected**0.5


@pytest.mark.parametrize(
    ("inputs", "labels", "options", "message"),
    [
        (IDS, TAGS, {}, "Input 0 has 7 positions but 3 labels"),
        (encoded(), [TAGS[0], TAGS[0], TAGS[2]], {}, "Input 1 has 2 words in 7 tokens, but 3 labels"),
        (encoded(), ["a", "b", "a"], {}, "needs a list of labels"),
        (encoded(), TAGS, {"reduce": "mean"}, "pass reduce='tokens'"),
        (encoded(), TAGS, {"n_points": 4}, "0 of the 2 labels have 4 or more points"),
        (encoded(), TAGS, {"layers": "pooler"}, "has no time steps"),
        (encoded(), TAGS, {"subword": "max"}, "mean, first or last"),
        (encoded(), ["a", "b", "a"], {"reduce": "mean", "n_points": 1}, "pass them to analyze"),
    ],
)
def test_bad_labels(inputs, labels, options, message):
    with pytest.raises(mc.InputError, match=message):
        mc.extract(BERT, inputs, labels, **{"reduce": "tokens"} | options)
