"""Files that are cut short, empty or too large, folders that cannot be written, and missing libraries."""

import errno
import importlib
import os
import re
import struct
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support.corpora import write_textgrid, write_tone

import manicap as mc
from manicap.errors import MissingExtraError
from manicap.speech import align, generate_corpus, load_corpus, read_audio, sphinx, units
from manicap.speech.annotations.textgrid import read_textgrid


def patch(path, offset, new):
    content = path.read_bytes()
    path.write_bytes(content[:offset] + new + content[offset + len(new) :])
    return path


@pytest.fixture
def unaligned(mfa):
    shortest = sorted(mfa.utterances, key=lambda utterance: utterance.duration)[:2]
    return replace(mfa, utterances=tuple(replace(u, words=(), phones=()) for u in shortest))


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "NIST", "AIFF", "AU", "FLAC", "OGG", "MP3"])
def test_audio_that_is_cut_short_is_never_taken_for_whole(tmp_path, kind):
    path = tmp_path / "half"
    soundfile.write(path, np.random.default_rng(0).uniform(-0.5, 0.5, 64_000), 16_000, format=kind)
    assert len(read_audio(path)) == 64_000
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(mc.InputError, match=r"half: .*(cut short|damaged)"):
        read_audio(path)


@pytest.mark.parametrize("size", [0xFFFF_FFFF, 0x7FFF_F000, 32_044])
def test_a_wav_file_whose_writer_did_not_know_its_size_is_whole(tmp_path, size):
    assert len(read_audio(patch(write_tone(tmp_path / "a.wav"), 40, struct.pack("<I", size)))) == 16_000


@pytest.mark.parametrize(
    ("name", "offset", "claim", "message"),
    [
        ("a.wav", 24, struct.pack("<I", 1), "claims 1 Hz"),
        ("a.flac", 22, struct.pack(">I", 25 * 3600 * 16_000), "limit of 24 hours"),
        ("a.flac", 22, struct.pack(">I", 0), "gives no length"),
        ("a.flac", 22, struct.pack(">I", 20 * 3600 * 16_000), "20.0 hours .* in one read"),
    ],
)
def test_a_header_over_a_limit_is_refused_before_reading(tmp_path, monkeypatch, name, offset, claim, message):
    path = patch(write_tone(tmp_path / name), offset, claim)
    monkeypatch.delattr(soundfile.SoundFile, "read")
    with pytest.raises(mc.InputError, match=message):
        read_audio(path)


@pytest.mark.parametrize("name", ["praatio/bobby_words.TextGrid", "praatio/mary.TextGrid"])
def test_a_textgrid_cut_anywhere_is_refused(shared, tmp_path, name):
    content = (shared / "data" / "formats" / name).read_bytes().rstrip()
    for length in [*range(0, len(content), 7), len(content) - 1]:
        (tmp_path / "a.TextGrid").write_bytes(content[:length])
        with pytest.raises(mc.InputError, match=r"a\.TextGrid"):
            read_textgrid(tmp_path / "a.TextGrid")


@pytest.mark.parametrize(
    ("size", "message"), [(10**15, "fewer intervals than it says"), (1, "more tiers or")]
)
def test_a_textgrid_that_miscounts_its_intervals(tmp_path, size, message):
    write_textgrid(path := tmp_path / "a.TextGrid", {"words": [(0, 0.5, "a"), (0.5, 1, "b")]}, 1)
    path.write_text(path.read_text().replace("\n2\n", f"\n{size}\n"))
    with pytest.raises(mc.InputError, match=message):
        read_textgrid(path)


@pytest.mark.parametrize("name", ["b.TextGrid", "b.ctm", "b.lab", "b.txt", "b.WRD", "b.trans.txt"])
def test_an_empty_annotation_is_named_once(tmp_path, caplog, name):
    write_tone(tmp_path / "a.wav")
    write_tone(tmp_path / "b.wav")
    (tmp_path / name).touch()
    assert load_corpus(tmp_path).utterances[0].id == "a"
    assert caplog.text.count(f"{name}: the file is empty") == 1


def test_timit_labels_that_outlast_their_audio(tmp_path):
    write_tone(tmp_path / "SA1.wav")
    (tmp_path / "SA1.WRD").write_text("0 48000 greasy\n")
    with pytest.raises(mc.InputError, match=r"run to 3\.00 s, but SA1\.wav lasts 1\.00 s"):
        load_corpus(tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x.wav,ann,yes,0.5\nx.wav,an", "cut short: line 3 has 2 of 4 cells"),
        ('x.wav,ann,"yes,0.5\nx.wav,bob,no,0\n', "quotation mark before line 3 is not closed"),
    ],
)
def test_a_broken_manifest(tmp_path, rows, message):
    write_tone(tmp_path / "x.wav")
    (tmp_path / "list.csv").write_text(f"audio,speaker,text,start\n{rows}")
    with pytest.raises(mc.InputError, match=message):
        load_corpus(tmp_path / "list.csv")


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch, caplog):
    for name in ("open", "locked"):
        write_tone(tmp_path / name / "ann_1.wav")

    def scandir(path, real=os.scandir):
        if Path(path).name == "locked":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert [u.id for u in load_corpus(tmp_path).utterances] == ["open/ann_1"]
    assert "locked: permission denied" in caplog.text


def test_alignment_goes_on_when_its_cache_is_damaged_or_unwritable(unaligned, cache, monkeypatch, caplog):
    expected = align(unaligned)
    assert all(utterance.words for utterance in expected.utterances)
    file = next(cache.rglob("*.json"))
    file.write_text(file.read_text()[:50])
    assert align(unaligned) == expected
    # Nobody can make a folder inside a file, whereas root ignores permissions.
    monkeypatch.setenv("MANICAP_CACHE", str(file))
    assert align(unaligned) == expected
    assert len(re.findall("Cannot write to .*MANICAP_CACHE", caplog.text)) == 1


def test_a_full_disk_leaves_no_half_of_a_generated_corpus(tmp_path, monkeypatch):
    def write_bytes(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    with pytest.raises(mc.InputError, match="corpus: no space left on device"):
        generate_corpus(tmp_path / "corpus", words=2, n_voices=1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("library", "module", "extra"),
    [
        ("soundfile", "speech", "speech"),
        ("soxr", "speech", "speech"),
        ("platformdirs", "speech.alignment", "speech"),
        ("espeakng_loader", "speech.generate", "demo"),
    ],
)
def test_a_missing_library_names_its_extra(monkeypatch, library, module, extra):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"manicap.{module}", raising=False)
    with pytest.raises(MissingExtraError, match=rf"{library}.*\[{extra}\]"):
        importlib.import_module(f"manicap.{module}")


@pytest.mark.parametrize(
    ("library", "load"),
    [("pocketsphinx", sphinx._decoder), ("HanTa", units._tagger.__wrapped__)],
)
def test_a_missing_aligner_or_tagger_names_its_extra(monkeypatch, library, load):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(MissingExtraError, match=rf"{library}.*\[speech\]"):
        load()
