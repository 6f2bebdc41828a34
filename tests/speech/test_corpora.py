"""Corpora and manifests as their makers ship them."""

import json

import numpy as np
import pytest
import soundfile
import torch
from support.corpora import write_textgrid, write_tone

import manicap as mc
from manicap.speech import Span, choose_clips, load_corpus, read_audio

SAID = [("red", 1), ("blue", 3), ("red", 5), ("blue", 7)]  # each lasts half a second


def stretches(corpus):
    return [(u.text, u.offset, pytest.approx(u.duration)) for u in corpus.utterances]


def write_manifest(folder, columns, cells):
    write_tone(folder / "a.wav", 8, rate=8000)
    rows = (f"a.wav,ann,{word},{cells(start)}" for word, start in SAID)
    (folder / "list.csv").write_text("\n".join([f"wav,speaker,word,{columns}", *rows]))
    return folder / "list.csv"


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        *((names, lambda t: f"{t},0.5") for names in ("offset,duration", "Onset,Dur (s)")),
        *(
            (names, lambda t: f"{t},{t + 0.5}")
            for names in (
                "start,stop",
                "Start (s),End (s)",
                "onset,offset",
                "begin_time,end_time",
                "tmin,tmax",
            )
        ),
        ("wordStartMs,wordEndMs", lambda t: f"{t}000,{t}500"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", lambda t: f"00:00:0{t}.000,00:00:0{t}.500"),
        ("start_sample,end_sample", lambda t: f"{8000 * t},{8000 * t + 4000}"),
        ("ID,duration,start,stop", lambda t: f"take{t},8.0,{8000 * t},{8000 * t + 4000}"),  # SpeechBrain's
    ],
)
def test_times_under_other_names(tmp_path, columns, cells):
    path = write_manifest(tmp_path, columns, cells)
    assert stretches(load_corpus(path)) == stretches(load_corpus(tmp_path)) == [(*s, 0.5) for s in SAID]


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("start,end", lambda t: f"{t}000,{t}500", "milliseconds or samples.*start_ms"),
        ("start_frame,end_frame", lambda t: f"{t},{t + 1}", "unit of its column 'start_frame' is unclear"),
        ("start,end", lambda t: f",{t}", "line 2: its start is blank"),
        ("start,onset", lambda t: f"{t},{t + 0.1}", "both 'start' and 'onset'"),
        ("debut,fin", lambda t: f"{t},{t + 0.5}", "same stretch of a.wav, but differ in word, debut, fin"),
    ],
)
def test_unclear_times_are_asked_about(tmp_path, columns, cells, message):
    with pytest.raises(mc.InputError, match=message):
        load_corpus(write_manifest(tmp_path, columns, cells))


NEMO = [{"audio_filepath": "a.wav", "offset": t, "duration": 0.5, "text": w, "speaker": 7} for w, t in SAID]
SPEECHBRAIN = {
    f"take{t}": {"wav": {"file": "{data_root}/a.wav", "start": 8000 * t, "stop": 8000 * t + 4000}, "wrd": w}
    for w, t in SAID
}
SEGMENTS = [
    {"speaker": "N/A", "begin_time": t, "end_time": t + 0.5, "text_tn": f"{w} <PERIOD>"} for w, t in SAID
]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, NEMO)),
        json.dumps(NEMO, indent=2),
        json.dumps(SPEECHBRAIN),
        json.dumps(
            {"dataset": "GigaSpeech", "audios": [{"path": "a.wav", "duration": 8, "segments": SEGMENTS}]}
        ),
    ],
)
def test_json_manifests(tmp_path, content):
    write_tone(tmp_path / "a.wav", 8, rate=8000)
    (path := tmp_path / "list.json").write_text(content)
    assert stretches(load_corpus(path)) == stretches(load_corpus(tmp_path)) == [(*s, 0.5) for s in SAID]
    path.write_text(content[:-9])
    with pytest.raises(mc.InputError, match="cut short"):
        load_corpus(path)


def test_a_command_in_a_manifest_is_only_a_missing_file(tmp_path):
    (tmp_path / "list.jsonl").write_text(json.dumps({"audio_filepath": f"touch {tmp_path}/ran.wav |"}))
    with pytest.raises(mc.InputError, match="no such file"):
        load_corpus(tmp_path / "list.jsonl")
    assert not (tmp_path / "ran.wav").exists()


def test_common_voice(tmp_path):
    sentences, accents = ["It is cold.", '"Well, he said', *["It is cold."] * 5], ["North", "south", "north"]
    rows = [f"person{k % 3}\t{k}.mp3\t{sentences[k]}\t{accents[k % 3]}" for k in range(7)]
    for k in range(7):
        write_tone(tmp_path / "en" / "clips" / f"{k}.mp3")
    for name, listed in (("validated", rows[:6]), ("train", rows[:2]), ("invalidated", rows[6:])):
        (tmp_path / "en" / f"{name}.tsv").write_text(
            "\n".join(["client_id\tpath\tsentence\taccents", *listed])
        )
    for path in (tmp_path, tmp_path / "en", tmp_path / "en" / "validated.tsv"):
        corpus = load_corpus(path)
        assert (len(corpus.utterances), len(corpus.speakers)) == (6, 3)
        assert [u.text for u in corpus.utterances[:3]] == ["it is cold", "well he said", "it is cold"]
    accents = choose_clips(corpus, "Accent")
    assert sorted(zip(accents.labels, accents.groups, strict=True)) == [
        ("North", "person0"),
        ("North", "person2"),
        *[("south", "person1")] * 2,
    ]


def test_vctk(tmp_path):
    for take in ("p901_001", "p901_002", "s5_001", "s5_002"):
        speaker = take.split("_")[0]
        for microphone in ("mic1", "mic2"):
            write_tone(tmp_path / "wav48_silence_trimmed" / speaker / f"{take}_{microphone}.flac")
        (tmp_path / "txt" / speaker).mkdir(parents=True, exist_ok=True)
        (tmp_path / "txt" / speaker / f"{take}.txt").write_text(f"Take {take[-1]}.\n")
    (tmp_path / "speaker-info.txt").write_text("ID AGE GENDER ACCENTS\n901 23 F Irish Cork\ns5 22 F Welsh\n")
    assert [(u.speaker, u.text, u.columns["accent"]) for u in load_corpus(tmp_path).utterances] == [
        (speaker, f"take {take}", accent)
        for speaker, accent in (("p901", "Irish"), ("s5", "Welsh"))
        for take in "12"
    ]


def test_a_table_without_speakers_adds_its_columns_to_the_layout(tmp_path):
    for name in ("0_ann_0", "1_bob_0"):
        write_tone(tmp_path / "recordings" / f"{name}.wav")
    (tmp_path / "moods.csv").write_text("file,mood\nrecordings/0_ann_0.wav,sad\nrecordings/1_bob_0.wav,\n")
    assert [(u.speaker, u.text, u.columns) for u in load_corpus(tmp_path).utterances] == [
        ("ann", "zero", {"mood": "sad"}),
        ("bob", "one", {}),
    ]


def pitches(utterance):
    """The frequencies in an utterance, in hundreds of hertz."""
    power = np.abs(np.fft.rfft(samples := utterance.read())) ** 2
    hertz = np.fft.rfftfreq(len(samples), 1 / 16_000)
    return set(np.round(hertz[power > power.max() / 10] / 100).astype(int).tolist())


@pytest.mark.parametrize(
    ("files", "second_starts"),
    [
        ({"call.ctm": "call A 1 1 hello\ncall B 1 1 water\n"}, 1),
        ({"call.ctm": "call 2 1 1 water\ncall 1 1 1 hello\n"}, 1),
        ({"left.ctm": "call 0 1 1 hello\n", "right.ctm": "call 1 1 1 water\n"}, 1),
        ({"list.csv": "audio,speaker,text,channel\ncall.wav,bob,water,B\ncall.wav,ann,hello,A\n"}, 1),
        ({"list.csv": "audio,speaker,text,start,end\ncall.wav,bob,water,1.5,3\ncall.wav,ann,hello,0,2\n"}, 2),
        ({"call.TextGrid": {"ann - words": [(1, 2, "hello")], "bob - words": [(1, 2, "water")]}}, 1),
        ({"call.TextGrid": {"bob - words": [(2, 3, "water")], "ann - words": [(1, 2, "hello")]}}, 2),
    ],
)
def test_each_speaker_hears_only_their_own_channel(tmp_path, files, second_starts):
    samples, second = np.zeros((64_000, 2)), np.arange(16_000) / 16_000
    samples[16_000:32_000, 0] = 0.5 * np.sin(2 * np.pi * 300 * second)
    samples[16_000 * second_starts :][:16_000, 1] = 0.4 * np.sin(2 * np.pi * 2000 * second)
    soundfile.write(tmp_path / "call.wav", samples, 16_000)
    for name, content in files.items():
        write_textgrid(tmp_path / name, content, 4) if "Grid" in name else (tmp_path / name).write_text(
            content
        )
    assert {u.text: pitches(u) for u in load_corpus(tmp_path).utterances} == {"hello": {3}, "water": {20}}


def test_no_speaker_is_given_a_dead_channel(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.c_[np.zeros(16_000), np.linspace(0.1, 0.5, 16_000)], 8000)
    write_textgrid(tmp_path / "a.TextGrid", {"ann": [(0, 1, "a b")], "bob": [(1, 2, "c d")]}, 2)
    assert [u.channel for u in load_corpus(tmp_path).utterances] == [1, 1]


def test_a_speakers_stretches_stay_out_of_the_other_ones_turn(tmp_path):
    write_tone(tmp_path / "a.wav", 8)
    tiers = {"ann - words": [(0, 1, "a"), (7, 8, "b")], "bob - words": [(3, 4, "c"), (4, 5, "d")]}
    write_textgrid(tmp_path / "a.TextGrid", tiers, 8)
    clips = choose_clips(load_corpus(tmp_path), "speaker", window=1).clips
    assert sorted((c.label, c.center) for c in clips) == [
        ("ann", 0.5),
        ("ann", 7.5),
        ("bob", 3.5),
        ("bob", 4.5),
    ]


@pytest.mark.parametrize(("start", "kept"), [(2, ["hello", "water"]), (0.7, [])])
def test_two_tiers_of_one_name_are_joined_unless_they_overlap(tmp_path, caplog, start, kept):
    write_tone(tmp_path / "a.wav", 4)
    write_textgrid(
        grid := tmp_path / "a.TextGrid", {"words": [(0.5, 1, "hello")], "2": [(start, 3, "water")]}, 4
    )
    grid.write_text(grid.read_text().replace('"2"', '"words"'))
    assert [word.label for word in load_corpus(tmp_path).utterances[0].words] == kept
    assert ("two of its tiers are named 'words'" in caplog.text) == (not kept)


def test_manifolds_by_any_tier(tmp_path):
    for name in ("ann_1", "bob_1"):
        write_tone(tmp_path / f"{name}.wav", 2)
        write_textgrid(tmp_path / f"{name}.TextGrid", {"Tones": [(0, 0.5, "H*"), (1, 2, "!H*")]}, 2)
    corpus = load_corpus(tmp_path)
    clips = choose_clips(corpus, "tone").clips
    assert [(clip.label, clip.center) for clip in clips] == [("!H*", 1.5)] * 2 + [("H*", 0.25)] * 2
    for by in ("word", "mood"):
        with pytest.raises(mc.InputError, match="tones"):
            choose_clips(corpus, by)


def test_buckeye(tmp_path):
    write_tone(tmp_path / "s01" / "s0101a.wav", 4)
    header = "signal s0101a\nseparator ;\n#\n  0.5 121 {B_TRANS}\n"
    words = "1.0 122 <SIL>; S; S; null\n1.5 122 hello; hh ah l ow; hh l ow; UH\n2.5 122 water; w; w; NN\n"
    (tmp_path / "s01" / "s0101a.words").write_text(header + words + "3.0 122 <IVER a b>; S; S; null\n")
    (tmp_path / "s01" / "s0101a.phones").write_text(header + "1.0 122 VOCNOISE\n1.2 122 hh; *\n1.3 122\n")
    (utterance,) = load_corpus(tmp_path).utterances
    assert utterance.words == (Span("hello", 1, 1.5), Span("water", 1.5, 2.5))
    assert (utterance.speaker, utterance.phones) == ("s01", (Span("hh", 1, 1.2),))


def test_audio_on_an_integer_scale_is_refused(tmp_path):
    samples = 32768 * read_audio(write_tone(tmp_path / "a.wav"))
    soundfile.write(tmp_path / "loud.wav", samples, 16_000, subtype="FLOAT")
    with pytest.raises(mc.InputError, match=r"loud\.wav.*32768"):
        read_audio(tmp_path / "loud.wav")
    for network in (mc.networks.DeepSpeech2(width=0.02), mc.networks.CNN(width=0.02)):
        with pytest.raises(mc.InputError, match=r"16,384.*32768"):
            network(torch.from_numpy(samples)[None])
