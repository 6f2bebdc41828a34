"""Annotations and audio as other tools, and people, save them."""

import os
import re
import shutil
import sys
import unicodedata

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid
from support.corpora import same_spans, write_textgrid, write_tone

import manicap as mc
from manicap.speech import Span, load_corpus
from manicap.speech.annotations.praat import read_tiers

WORDS = (Span("café", 0.1, 0.5), Span("time", 0.5, 0.9))
PHONES = (Span("k", 0.1, 0.5), Span("a", 0.5, 0.9))


@pytest.fixture
def formats(shared):
    return shared / "data" / "formats"


def annotated(folder, name, content, encoding="utf-8"):
    """The one utterance of a second's tone called take.wav, with this file beside it."""
    write_tone(folder / "take.wav")
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content.encode(encoding))
    (utterance,) = load_corpus(folder).utterances
    return utterance


def as_praatio_reads(path):
    tiers = textgrid.openTextgrid(str(path), True, reportingMode="silence").tiers
    return [(tier.name, [(entry.label, entry[0], entry[-2]) for entry in tier.entries]) for tier in tiers]


def as_we_read(path):
    return [(name, [(s.label.strip(), *s[1:]) for s in spans]) for name, spans in read_tiers(path)]


def test_every_sample_textgrid_reads_as_in_praatio(formats):
    paths = list(formats.glob("*/*.TextGrid"))
    assert len(paths) == 12
    assert [as_we_read(path) for path in paths] == [as_praatio_reads(path) for path in paths]


@given(
    st.lists(st.text('ab "!=1é[]<\n', max_size=6).map(str.strip), min_size=1, max_size=5),
    st.sampled_from(["short_textgrid", "long_textgrid"]),
    st.sampled_from([1e-5, 0.01, 1 / 3]),
)
def test_a_textgrid_that_praatio_wrote_comes_back(tmp_path_factory, labels, form, step):
    spans = [(label, index * step, (index + 1) * step) for index, label in enumerate(labels)]
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("tones", [(0, "H*")], 0, spans[-1][2]))
    grid.addTier(textgrid.IntervalTier("words", [(start, end, label) for label, start, end in spans]))
    grid.save(str(path := tmp_path_factory.mktemp("grid") / "a.TextGrid"), form, False)
    assert as_we_read(path) == [("tones", [("H*", 0, 0)]), ("words", spans)]


def test_comments_and_a_missing_last_line_break(tmp_path):
    grid = '"ooTextFile"\n"TextGrid"\n0 1 ! 2 "ends"\n<exists>\n1 tiers\n"IntervalTier" "words" 0 1 2\n'
    assert annotated(tmp_path, "take.TextGrid", grid + '0.1 0.5 "Café!"\n0.5 0.9 "time"').words == WORDS


@pytest.mark.parametrize(
    ("annotation", "audio", "text", "phone"),
    [
        ("praatio/bobby_words.TextGrid", "praatio/bobby.wav", "bobby ripped the ledger", None),
        ("praatio/bobby_phones_elan.TextGrid", "praatio/bobby.wav", "", "B"),
        ("praatio/mary.TextGrid", "praatio/mary.wav", "mary rolled the barrel", "m"),
        ("praatio/mary_longfile.TextGrid", "praatio/mary.wav", "mary rolled the barrel", "m"),
        ("praatio/damon_set_test.TextGrid", "praatio/damon_set_test.wav", "damon fried the omelet", "d"),
        ("mfa/mfa_michael.TextGrid", "mfa/mfa_michael.flac", "montreal forced aligner", "m"),
        ("cmu_arctic/arctic_a0009_phone.lab", "cmu_arctic/arctic_a0009.wav", "", "hh"),
        ("lhotse/supervision.ctm", "lhotse/stereo.sph", "transcript of the first segment", None),
        ("lhotse/supervision_with_scores.ctm", "lhotse/stereo.sph", "transcript of the first segment", None),
    ],
)
def test_annotations_from_other_tools(formats, tmp_path, annotation, audio, text, phone):
    for name in (annotation, audio):
        shutil.copyfile(formats / name, tmp_path / f"recording-1{(formats / name).suffix}")
    (utterance,) = load_corpus(tmp_path).utterances
    assert (utterance.text, utterance.phones[0].label if utterance.phones else None) == (text, phone)
    assert len(utterance.read()) == pytest.approx(16_000 * utterance.duration, abs=1)


def test_words_and_phones_in_files_of_their_own(formats):
    bobby = load_corpus(formats / "praatio").utterances[0]
    assert (bobby.id, bobby.words[0].label, bobby.phones[1].label) == ("bobby", "bobby", "AA")


@pytest.mark.parametrize(
    ("name", "speakers", "opening"),
    [
        ("michaelandsickmichael", ["michael", "sickmichael"], "this is the acoustic corpus"),
        ("michaelandsickmichael_short_tg", ["michael", "sickmichael"], "this is the acoustic corpus"),
        ("vietnamese", ["vietnamese"], "ở địa bàn"),
    ],
)
def test_a_tier_a_speaker(formats, tmp_path, name, speakers, opening):
    soundfile.write(tmp_path / f"{name}.wav", np.zeros(53 * 1000), 1000)
    corpus = load_corpus(tmp_path, alignments=formats / "mfa" / f"{name}.TextGrid")
    tiers = as_praatio_reads(formats / "mfa" / f"{name}.TextGrid")
    starts = [start for _, spans in tiers for label, start, _ in spans if label]
    assert (corpus.speakers, [u.offset for u in corpus.utterances]) == (speakers, starts)
    assert corpus.utterances[0].text.startswith(opening)


@pytest.mark.parametrize(
    ("words", "phones"),
    [("Word", "PHONEMES"), ("ORT-MAU", "MAU"), ("ann - words", "ann - phones"), ("words@ann", "phones@ann")],
)
def test_other_tier_names(tmp_path, words, phones):
    write_tone(tmp_path / "ann_1.wav")
    tiers = {words: WORDS, phones: PHONES, "notes": [Span("too loud", 0, 1)]}
    write_textgrid(tmp_path / "ann_1.textgrid", {k: [(*s[1:], s[0]) for s in v] for k, v in tiers.items()}, 1)
    assert [(u.speaker, u.words, u.phones) for u in load_corpus(tmp_path).utterances] == [
        ("ann", WORDS, PHONES)
    ]


@pytest.mark.parametrize("spell", [str.upper, str.lower])
def test_a_timit_tree_says_what_the_textgrid_says(formats, mfa, tmp_path, spell):
    source = formats / "derived" / "4088-158077-0000"
    assert source.with_suffix(".WAV").read_bytes().startswith(b"NIST")
    for speaker in ("FAKS0", "MDAB0"):
        (folder := tmp_path / spell(f"TEST/DR1/{speaker}")).mkdir(parents=True)
        for suffix in (".WAV", ".WRD", ".PHN"):
            shutil.copyfile(source.with_suffix(suffix), folder / spell(f"SA1{suffix}"))
        shutil.copyfile(source.with_suffix(".WAV"), folder / "SA1.WAV.wav")
    corpus = load_corpus(tmp_path)
    assert (corpus.kind, [u.speaker for u in corpus.utterances]) == (
        "TIMIT",
        [spell("FAKS0"), spell("MDAB0")],
    )
    same_spans(corpus.utterances[1].words, mfa.utterances[0].words)
    same_spans(corpus.utterances[1].phones, mfa.utterances[0].phones)
    np.testing.assert_array_equal(corpus.utterances[1].read(), mfa.utterances[0].read())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content", "words", "phones"),
    [
        ("words.ctm", ";; made by hand\r\n\r\ntake A 0.5 0.4 TIME\r\ntake\tA\t0,1\t0,4\tCafé 0.9", WORDS, ()),
        ("telephone.ctm", "take 1 0.1 0.4 café NA lex ann\rtake 1 0.5 0.4 time NA lex ann\r", WORDS, ()),
        ("phones/take.ctm", "take 1 0.1 0.4 k_B\ntake 1 0.5 0.4 a_E\n", (), PHONES),
        ("take.lab", "1000000 5000000 k\n5000000 9000000 k-a+sil\n", (), PHONES),
        ("take.lab", "0 0.1 sil\n0.1 0.5 k\n0,5 0,9 a\n", (), PHONES),
        ("take.lab", "separator ;\n#\n  0.1 125 sil\n  0.5 125 k\n  0.9 125 a\n", (), PHONES),
        ("take_words.lab", "0.0\t0.1\t\n0.1\t0.5\tcafé\n0.5\t0.9\ttime\n", WORDS, ()),
        ("take.wrd", "1600 8000 café\r\n\r\n8000 14400 time", WORDS, ()),
    ],
)
def test_timed_lines_however_they_were_saved(tmp_path, caplog, name, content, words, phones, encoding):
    utterance = annotated(tmp_path, name, content, encoding)
    assert (utterance.words, utterance.phones, caplog.text) == (words, phones, "")


def test_sentences_are_kept_inside_their_recording(tmp_path):
    write_tone(tmp_path / "a.wav")
    write_textgrid(
        tmp_path / "a.TextGrid", {"ann": [(-0.1, 0.5, "a b"), (0.5, 0.5, "c"), (0.5, 1.1, "d")]}, 1
    )
    assert [(u.offset, u.duration) for u in load_corpus(tmp_path).utterances] == [(0, 0.5), (0.5, 0.5)]


def test_a_transcript_of_numbers_is_not_taken_for_times(tmp_path):
    assert annotated(tmp_path, "take.lab", "1 2 3 go\n4 5 6 stop\0").text == "1 2 3 go 4 5 6 stop"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("words.ctm", "my take 1 0.1 0.4 café\n", "line 1 .* without spaces"),
        ("words.ctm", "take 1 0.1 0.4 new york\n", "line 1 .* without spaces"),
        ("words.ctm", "take 1 0.1 inf café\n", "line 1"),
        ("take.lab", "Session 3\n0.1 0.5 k\n0.5 0.9 a\n", "line 1 is 'Session 3'"),
        ("take.lab", "1600 8000 k\n8000 14400 a\n", "whole numbers count 10,000,000 to a second"),
        ("take.lab", "0.5 0.1 k\n", "ends after it starts"),
        ("take.txt", "0.1\t0.5\tcafé\n", r"take_words\.lab"),
        ("take.words", "0.5 122 hello; h; h; UH\n", "header that ends in #"),
        ("take.TextGrid", '"ooTextFile" "TextGrid" 0 1 1 "IntervalTier" "word" 0 1 1 0 0,5 "oui"', "'0,5'"),
    ],
)
def test_what_is_ambiguous_is_named_and_not_used(tmp_path, caplog, name, content, message):
    utterance = annotated(tmp_path, name, content)
    assert (utterance.text, utterance.words, utterance.phones) == ("", (), ())
    assert re.search(message, caplog.text)


def test_spaces_accents_and_stray_files(tmp_path, caplog):
    root = tmp_path / "mes données [2]"
    composed, apart = (unicodedata.normalize(form, "José M/prise é 1") for form in ("NFC", "NFD"))
    write_tone(root / f"{apart}.wav")
    write_textgrid(root / f"{composed}.TextGrid", {"words": [(0, 1, "oui")]}, 1)
    for name in (".DS_Store", "Thumbs.db", "__MACOSX/._a.wav", ".trash/a.wav", "._list.csv", "._a.TextGrid"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(b"\0\5\x16\7\xff")
    assert [u.text for u in load_corpus(root).utterances] == ["oui"]
    (root / "list.csv").write_text(f"audio,speaker\n{composed}.wav,José\n", encoding="utf-8")
    assert [(u.speaker, u.text) for u in load_corpus(root).utterances] == [("José", "oui")]
    assert "left out" not in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(tmp_path):
    write_tone(tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"jos\xe9_1.wav"))
    assert len(load_corpus(tmp_path).utterances[0].read()) == 16_000


def test_a_manifest_typed_in_several_ways(tmp_path):
    write_tone(tmp_path / "x.wav", 2)
    rows = "audio\tspeaker\tstart\nx.wav\tann\t0\nx.wav\tａｎｎ\t０．５\nx.wav\tAnn.\t1\n"
    (tmp_path / "list.tsv").write_text(rows, encoding="utf-16")
    assert [(u.speaker, u.offset) for u in load_corpus(tmp_path).utterances] == [
        ("ann", t) for t in (0, 0.5, 1)
    ]


@pytest.mark.parametrize("name", ["libri", "mini_librispeech", "mini_librispeech/lhotse/recordings.jsonl.gz"])
def test_lhotse_manifests_are_refused_by_name(formats, name):
    with pytest.raises(mc.InputError, match="lhotse's manifests are not read"):
        load_corpus(formats / "lhotse" / name)
