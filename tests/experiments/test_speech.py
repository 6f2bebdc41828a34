import io

import numpy as np
import pandas as pd
import pytest
import torch
from distributed import LocalCluster
from support.corpora import save_encoder

import manicap as mc
from manicap.experiments import measure_speech, speech_passes
from manicap.networks import CNN, DeepSpeech2
from manicap.networks.checkpoint import save_checkpoint

QUICK = {"measures": "total_dimension", "control": False}


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return mc.speech.generate_corpus(tmp_path_factory.mktemp("words"), words=4, n_voices=6)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    return folder, *save_encoder(folder, "Wav2Vec2")


@pytest.fixture(scope="module")
def run(tmp_path_factory, words):
    """Three checkpoints of a narrow CNN that heard the first three voices."""
    folder = tmp_path_factory.mktemp("run")
    speakers = {"training_speakers": words.speakers[:3], "held_out_speakers": words.speakers[3:]}
    for seed, epoch in enumerate((0, 1 / 3, 2)):
        network = CNN(labels={"word": ["a", "b"]}, width=1 / 32, clip_seconds=1.0, rng=seed)
        save_checkpoint(
            folder / f"epoch-{seed}.safetensors", network, epoch=epoch, errors={}, loss=0, **speakers
        )
    return folder


def participation_ratio(points):
    points = np.asarray(points, float).reshape(len(points), -1)
    variances = np.linalg.svd(points - points.mean(0), compute_uv=False) ** 2
    return variances.sum() ** 2 / (variances**2).sum()


def hidden_states(encoder, clip_set):
    _, model, extractor = encoder
    with torch.no_grad():
        inputs = extractor(list(clip_set.read()), sampling_rate=16_000, return_tensors="pt")
        return model(**inputs, output_hidden_states=True).hidden_states


def test_words_are_the_center_frame_and_speakers_the_mean(encoder, words, caplog):
    caplog.set_level("INFO", "manicap")
    table = measure_speech(encoder[0], words, by="word,speaker", n_points=3).to_pandas()
    assert caplog.text.count("Running the network") == 1, "sets that share clips share a pass"
    assert list(table.control) == ["none", "shuffled"] * 8
    for by, reduce in (("word", lambda state: state[:, 24]), ("speaker", lambda state: state.mean(1))):
        clip_set = mc.speech.choose_clips(words, by, n_points=3)
        points = [reduce(state) for state in hidden_states(encoder, clip_set)]
        rows = table.query("manifolds == @by and control == 'none'")
        assert list(rows.layer) == ["layer_00", "layer_01", "layer_02", "layer_03"]
        np.testing.assert_allclose(
            rows.participation_ratio, list(map(participation_ratio, points)), rtol=1e-4
        )
        expected = mc.meanfield(mc.Manifolds(points[-1], clip_set.labels)).center_correlation
        assert rows.center_correlation.iloc[-1] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("by", ["accent", "speaker"])
def test_a_mean_is_over_the_clip_alone(cli, encoder, shared, tmp_path, by):
    accents = {"jackson": "US", "theo": "US", "lucas": "DE", "yweweler": "DE"}
    rows = [
        (shared / "data" / "fsdd" / "recordings" / f"{digit}_{name}_0.wav", name, digit, accent)
        for name, accent in accents.items()
        for digit in (0, 2, 3, 4)
    ]
    pd.DataFrame(rows, columns=["path", "speaker", "word", "Accent"]).to_csv(
        tmp_path / "list.csv", index=False
    )
    done = cli("speech", encoder[0], tmp_path / "list.csv", "--by", by, "--layers", 3, "--format", "csv")
    assert "a point is the mean over" in done.err and "unpadded" in done.err
    _, model, extractor = encoder
    with torch.no_grad():
        clips = (
            extractor(mc.speech.read_audio(row[0]), sampling_rate=16_000, return_tensors="pt") for row in rows
        )
        points = [model(**clip).last_hidden_state[0].mean(0).numpy() for clip in clips]
    measured = pd.read_csv(io.StringIO(done.out)).participation_ratio[0]
    assert measured == pytest.approx(participation_ratio(points), rel=1e-3)


def test_a_classifiers_own_padding_stays_out_of_a_mean(words):
    network = CNN(labels={"word": ["a", "b"]}, width=1 / 32, clip_seconds=2.0).eval()
    table = measure_speech(network, words, layers="cochleagram", reduce="mean", **QUICK).to_pandas()
    # Each clip of one second fills the middle half of the network's 256 columns.
    heard = network.features(torch.from_numpy(mc.speech.choose_clips(words).read()))[:, :, 64:192]
    assert table.participation_ratio[0] == pytest.approx(participation_ratio(heard.mean(2)), rel=1e-3)


def test_the_speaker_is_the_group_of_every_other_label(encoder, words, monkeypatch):
    monkeypatch.setattr(
        "manicap.experiments.passes.analyze", lambda cells, **_: [c.load() for c in cells().cells]
    )
    by_word, by_speaker = measure_speech(encoder[0], words, by="word,speaker", layers=0)
    speakers = [clip.utterance.speaker for clip in mc.speech.choose_clips(words).clips]
    assert by_word.groups.tolist() == pd.factorize(pd.Series(speakers))[0].tolist()
    assert (by_speaker.groups, by_word.sampled, by_speaker.sampled) == (None, ("points",), ("points",))


def test_the_command_takes_repeats_and_permutations(cli, encoder, words):
    options = [
        "--n-points",
        3,
        "--repeats",
        2,
        "--permutations",
        19,
        "--measures",
        "capacity",
        "--format",
        "csv",
    ]
    done = cli("speech", encoder[0], words.path, "--layers", 0, *options)
    row = pd.read_csv(io.StringIO(done.out)).iloc[0]
    assert "Running the network on 24 word clips" in done.err
    assert (row.n_points, row.n_repeats, row.n_groups > 2) == (12, 2, True) and 0.05 <= row.p <= 1


def test_steps_are_milliseconds_from_the_center(encoder, words):
    results = measure_speech(encoder[0], words, layers=[1], reduce="word=steps", step_ms=200, **QUICK)
    table = results.to_pandas()
    assert results.settings["step_unit"] == "ms"
    assert list(table.step) == [-407.5, -207.5, -7.5, 192.5, 392.5]
    state = hidden_states(encoder, mc.speech.choose_clips(words))[1]
    expected = [participation_ratio(state[:, frame]) for frame in (4, 14, 24, 34, 44)]
    np.testing.assert_allclose(table.participation_ratio, expected, rtol=1e-4)


def test_layers_of_different_frame_rates_share_their_steps(words):
    network = DeepSpeech2(width=1 / 32)
    table = measure_speech(network, words, layers="0,rnn1", reduce="steps", step_ms=400, **QUICK).to_pandas()
    assert table.groupby("layer").step.agg(list).tolist() == [[-400, 0, 400]] * 2


def test_chosen_sets_keep_their_names_and_windows(encoder, words):
    chosen = mc.speech.choose_clips(words)
    sets = [chosen, chosen.with_window(0.25, name="short")]
    table = measure_speech(
        encoder[0], words, by=sets, layers="layer_00", reduce="flatten", **QUICK
    ).to_pandas()
    assert dict(zip(table.manifolds, table.n_features, strict=True)) == {"word": 49 * 48, "short": 12 * 48}
    expected = [participation_ratio(hidden_states(encoder, each)[0]) for each in sets]
    np.testing.assert_allclose(table.participation_ratio, expected, rtol=1e-4)


def test_untrained_is_epoch_zero(encoder, words):
    alone = measure_speech(encoder[0], words, layers=3, **QUICK).to_pandas()
    both = measure_speech(encoder[0], words, layers=3, untrained=True, **QUICK).to_pandas()
    assert list(both.epoch) == [0, 1]
    assert both.participation_ratio[0] != both.participation_ratio[1] == alone.participation_ratio[0]


def test_a_run_is_measured_by_epoch_on_voices_it_never_heard(run, words, caplog):
    table = measure_speech(run, words, layers="relu3", **QUICK).to_pandas()
    assert list(table.epoch) == pytest.approx([0, 1 / 3, 2])
    assert "3 speakers that the network never heard" in caplog.text
    audio = torch.from_numpy(mc.speech.choose_clips(words.select(speakers=words.speakers[3:])).read())
    for checkpoint, measured in zip(mc.networks.checkpoints(run), table.participation_ratio, strict=True):
        network, seen = checkpoint.load(), []
        network.relu3.register_forward_hook(lambda _, __, out, seen=seen: seen.append(out.detach().clone()))
        network(audio)
        assert measured == pytest.approx(participation_ratio(seen[0]), rel=1e-4)

    some = measure_speech(run, words, layers="relu3", epochs="0.33", untrained=True, speakers="all", **QUICK)
    assert some.to_pandas()[["epoch", "n_points"]].to_numpy(float).ravel() == pytest.approx(
        [0, 24, 1 / 3, 24]
    )


def test_an_interrupted_run_resumes_and_a_changed_model_does_not(run, words, tmp_path, monkeypatch):
    calls, extract = [], speech_passes.extract

    def interrupted(*arguments, **options):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return extract(*arguments, **options)

    def measure(model, **options):
        return measure_speech(model, words, layers="relu3", speakers="all", **QUICK, **options).to_pandas()

    expected = measure(run)
    monkeypatch.setattr(speech_passes, "extract", interrupted)
    with pytest.raises(KeyboardInterrupt):
        measure(run, out=tmp_path)
    for _ in range(2):
        pd.testing.assert_frame_equal(measure(run, out=tmp_path), expected)
        assert len(calls) == 4
    assert not list(tmp_path.rglob("*.npy"))

    networks = [checkpoint.load() for checkpoint in mc.networks.checkpoints(run)[:2]]
    ratios = [measure(network, out=tmp_path).participation_ratio[0] for network in networks]
    assert ratios == list(expected.participation_ratio[:2])


@pytest.mark.parametrize("family", ["Hubert", "Whisper"])
def test_the_command_on_all_five_kinds(cli, shared, tmp_path, family):
    save_encoder(tmp_path / "model", family)
    kinds = ["word", "speaker", "phoneme", "character", "pos"]
    done = cli(
        *("speech", tmp_path / "model", shared / "data" / "librispeech_mfa", "--by", ",".join(kinds)),
        *("--n-manifolds", 3, "--n-points", 2, "--layers", "2-3", "--no-control", "--out", tmp_path / "out"),
    )
    assert done.status == 0
    assert all(kind in done.out for kind in kinds)
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert list(table.manifolds) == [kind for kind in kinds for _ in range(2)]
    assert (table.capacity > 0).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "colour"], "Choose from word"),
        (["--by", "word,words"], "each once"),
        (["--layers", "4"], "numbered 0 to 3"),
        (["--reduce", "max"], "center"),
        (["--reduce", "speaker=mean"], "the sets are word"),
        (["--epochs", "last"], "has none"),
        (["--speakers", "nobody"], "no speaker nobody"),
        (["--window", "0"], "window must be"),
        (["--measures", "size"], "capacity"),
    ],
)
def test_the_command_explains_bad_options(cli, encoder, words, arguments, message):
    done = cli("speech", encoder[0], words.path, *arguments)
    assert done.status == 2
    assert message in done.err
    assert "Running the network" not in done.err


def test_wav2vec2_gives_the_reference_activations(shared):
    """The reference does not list its clips, so ours must be found among its points."""
    reference = np.load(shared / "reference" / "words.npz")
    corpus = mc.speech.load_corpus(shared / "data" / "librispeech")
    clip_set = mc.speech.choose_clips(corpus, only=["himself", "always"], n_points=4)
    network = mc.networks.load("facebook/wav2vec2-base-960h")
    layers = [name for name in reference if name.startswith("layer")]
    found = mc.extract(network, clip_set.read(), clip_set.labels, layers=layers, reduce="center", time_axis=1)
    for layer in layers:
        ours, theirs = found[layer].points, reference[layer].astype(np.float32)
        distances = np.linalg.norm(ours[:, None] - theirs, axis=2).min(1) / np.linalg.norm(ours, axis=1)
        assert np.sum(distances < 0.002) >= 4, distances


def test_the_command_measures_on_a_cluster_and_gives_the_local_numbers(cli, run, words):
    command = [
        "speech",
        run,
        words.path,
        "--layers",
        "norm*",
        "--measures",
        "total_dimension",
        "--format",
        "csv",
    ]
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **where) as cluster:
        remote = cli(*command, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert remote.status == 0 and remote.out == cli(*command).out
