"""Tiny corpora and encoders, made on the spot."""

import numpy as np
import soundfile


def write_tone(path, seconds=1.0, *, hertz=440, rate=16_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate), rate, **options
    )
    return path


def write_textgrid(path, tiers, seconds):
    """`tiers` maps each name to (start, end, label) triples. Written in Praat's short format."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, seconds, "<exists>", len(tiers)]
    for name, entries in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, seconds, len(entries)]
        lines += [value for start, end, label in entries for value in (start, end, f'"{label}"')]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def same_spans(ours, theirs):
    assert [span.label for span in ours] == [span.label for span in theirs]
    np.testing.assert_allclose([span[1:] for span in ours], [span[1:] for span in theirs], atol=1e-3)


def save_encoder(folder, family, *, normalize=True, **options):
    """Save a three-layer model of a Hugging Face family with its feature extractor, and return both."""
    import transformers

    from manicap.networks.contract import seeded

    if family == "Whisper":
        config = transformers.WhisperConfig(
            **dict(d_model=48, encoder_layers=3, encoder_attention_heads=2, encoder_ffn_dim=32),  # noqa: C408
            **dict(decoder_layers=1, decoder_attention_heads=2, decoder_ffn_dim=8),  # noqa: C408
            max_source_positions=150,
        )
        extractor = transformers.WhisperFeatureExtractor(chunk_length=3)
    else:
        config = getattr(transformers, f"{family}Config")(
            hidden_size=48,
            num_hidden_layers=3,
            num_attention_heads=2,
            intermediate_size=32,
            conv_dim=(16,) * 7,
            num_conv_pos_embeddings=8,
            num_conv_pos_embedding_groups=2,
            **options,
        )
        extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize)
    with seeded(1):
        model = getattr(transformers, f"{family}Model")(config).eval()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model, extractor
