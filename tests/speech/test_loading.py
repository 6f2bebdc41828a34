import pytest
from support.corpora import same_spans, write_textgrid, write_tone

import manicap as mc
from manicap.speech import Span, load_corpus


def test_librispeech_has_what_its_source_note_counts(librispeech):
    assert librispeech.describe() == "LibriSpeech, 479 utterances, 40 speakers, 69 min"
    assert sum(len(u.words) for u in librispeech.utterances) == 11_556
    assert len({phone.label for u in librispeech.utterances for phone in u.phones}) == 39
    assert all(u.text.split() == [word.label for word in u.words] for u in librispeech.utterances)


@pytest.mark.parametrize(
    ("name", "n_utterances", "n_words", "n_speakers", "word"),
    [
        ("arabic_speech_commands", 1200, 40, 30, "zoom in"),
        ("fsdd", 1200, 10, 6, "seven"),
        ("speech_commands", 450, 30, 91, "marvin"),
        ("esc10", 20, 5, 20, "002 rain"),
    ],
)
def test_isolated_corpora(shared, name, n_utterances, n_words, n_speakers, word):
    corpus = load_corpus(shared / "data" / name)
    words = {u.words[0].label for u in corpus.utterances}
    assert corpus.isolated
    assert word in words
    assert (len(corpus.utterances), len(words), len(corpus.speakers)) == (n_utterances, n_words, n_speakers)
    assert len(corpus.utterances[0].read()) == pytest.approx(16_000 * corpus.utterances[0].duration, abs=1)


def test_ctm_files_say_what_the_textgrids_say(shared, mfa):
    data = shared / "data"
    corpus = load_corpus(data / "librispeech_mfa" / "LibriSpeech", alignments=data / "formats" / "derived")
    assert len(corpus.utterances) == 16
    for ours, theirs in zip(corpus.utterances, mfa.utterances, strict=True):
        same_spans(ours.words, theirs.words)
        same_spans(ours.phones, theirs.phones)


def test_timit_keeps_its_own_symbols(tmp_path):
    write_tone(tmp_path / "FAKS0" / "SA1.wav")
    (tmp_path / "FAKS0" / "SA1.PHN").write_text(
        "0 4000 h#\n4000 8000 ax-h\n8000 12000 pau\n12000 16000 kcl\n"
    )
    assert [phone.label for phone in load_corpus(tmp_path).utterances[0].phones] == ["ax-h", "pau", "kcl"]


def test_a_name_that_recurs_gets_the_alignment_in_its_own_folder(tmp_path):
    for speaker in ("ann", "bob", "cy"):
        write_tone(tmp_path / "audio" / speaker / "take.wav")
    for speaker in ("ann", "bob"):
        write_textgrid(tmp_path / "grids" / speaker / "take.TextGrid", {"words": [(0, 1, speaker)]}, 1)
    corpus = load_corpus(tmp_path / "audio", alignments=tmp_path / "grids")
    assert {u.speaker: u.text for u in corpus.utterances} == {"ann": "ann", "bob": "bob", "cy": ""}


def test_a_conversation_gives_each_speaker_utterances(tmp_path):
    write_tone(tmp_path / "aligned.wav", 2)
    tiers = {"ann - words": [(0, 1, "Hello,")], "bob - words": [(0, 1, "<unk>"), (1, 2, "there")]}
    write_textgrid(tmp_path / "aligned.TextGrid", tiers, 2)
    write_tone(tmp_path / "transcribed.wav", 2)
    write_textgrid(tmp_path / "transcribed.TextGrid", {"cy": [(0, 1, "a b")], "di": [(1.5, 2, "c d")]}, 2)
    assert [(u.speaker, u.text, u.offset, u.duration) for u in load_corpus(tmp_path).utterances] == [
        ("ann", "hello", 0, 2),
        ("bob", "there", 0, 2),
        ("cy", "a b", 0, 1),
        ("di", "c d", 1.5, 0.5),
    ]


def test_bad_files_are_named_and_the_rest_is_kept(tmp_path, caplog):
    for name in ("good", "garbled", "long"):
        write_tone(tmp_path / f"ann_{name}.wav")
    (tmp_path / "ann_empty.wav").touch()
    write_textgrid(tmp_path / "ann_good.TextGrid", {"words": [(0, 1, "yes")]}, 1)
    write_textgrid(tmp_path / "ann_long.TextGrid", {"words": [(0, 9, "no")]}, 9)
    (tmp_path / "ann_garbled.TextGrid").write_text("not a grid")
    (tmp_path / "words.ctm").write_text("ann_good 1 soon 0.5 yes\n")
    corpus = load_corpus(tmp_path)
    assert {u.id: u.text for u in corpus.utterances} == {"ann_good": "yes", "ann_garbled": "", "ann_long": ""}
    for expected in ("ann_empty.wav: the file is empty", "garbled.TextGrid: it is damaged", "ctm: line 1"):
        assert expected in caplog.text
    assert "ann_long.TextGrid: its labels run to 9.00 s" in caplog.text


def test_folders_that_hold_no_corpus(tmp_path):
    with pytest.raises(mc.InputError, match="no file or folder"):
        load_corpus(tmp_path / "typo")
    with pytest.raises(mc.InputError, match="no audio"):
        load_corpus(tmp_path)
    (tmp_path / "a.wav").touch()
    with pytest.raises(mc.InputError, match=r"a\.wav: the file is empty"):
        load_corpus(tmp_path)
    write_tone(tmp_path / "a.wav")
    write_textgrid(tmp_path / "grids" / "b.TextGrid", {"words": [(0, 1, "yes")]}, 1)
    with pytest.raises(mc.InputError, match="names must match"):
        load_corpus(tmp_path, alignments=tmp_path / "grids")


@pytest.mark.parametrize(
    "table",
    [
        "audio,speaker,word,start,end\na/x.wav,007,yes,0.5,1.5\na/y.wav,NA,no,,\n",
        "\ufeffMy corpus\r\n\r\nFile;Speaker ID;Label;Start;End\r\n"
        "a\\x.wav;007;Yes;0,5;1,5\r\n;;;;\r\na/y.wav;NA;NO;;\r\n",
        'end\tpath\tclient_id\tword\tstart\n1.5\t"a/x.wav"\t007\t yes \t0.5\n\ta/y.wav\tNA\tno\n',
    ],
)
def test_a_manifest_however_it_was_saved(tmp_path, table):
    write_tone(tmp_path / "a" / "x.wav", 2)
    write_tone(tmp_path / "a" / "y.wav", 2)
    for name in ("all.csv", "train.csv"):
        (tmp_path / name).write_bytes(table.encode())
    for path in (tmp_path, tmp_path / "all.csv"):
        assert [(u.audio.name, u.speaker, u.offset, u.words) for u in load_corpus(path).utterances] == [
            ("x.wav", "007", 0.5, (Span("yes", 0, 1),)),
            ("y.wav", "NA", 0, (Span("no", 0, 2),)),
        ]


def test_a_manifest_takes_alignments_and_names_its_bad_rows(tmp_path, caplog):
    write_tone(tmp_path / "x.wav", 2)
    write_textgrid(tmp_path / "x.TextGrid", {"words": [(0, 1, "one"), (1, 2, "two")]}, 2)
    rows = ["audio,speaker,start,end", "x.wav,ann,1,2", "x.wav,ann,500,900", "x.wav,,0,1", "lost.wav,ann,0,1"]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    for path in (tmp_path, tmp_path / "list.csv"):
        assert [u.words for u in load_corpus(path).utterances] == [(Span("two", 0, 1),)]
    for expected in ("line 3: 500 to 900 s", "line 4: its speaker is blank", "lost.wav: no such file"):
        assert expected in caplog.text


def test_a_speaker_typed_in_two_cases_is_one_speaker(tmp_path):
    write_tone(tmp_path / "x.wav", 2)
    (tmp_path / "list.csv").write_text("audio,speaker,text,start\nx.wav,Ann,yes,0\nx.wav,ann,,1\n")
    corpus = load_corpus(tmp_path)
    assert (corpus.speakers, len(corpus.utterances), corpus.isolated) == (["Ann"], 2, True)


def test_selecting_speakers(mfa):
    assert {u.speaker for u in mfa.select(speakers=[4088]).utterances} == {"4088"}
    with pytest.raises(mc.InputError, match=r"no speaker nobody.*4088"):
        mfa.select(speakers=["nobody"])
