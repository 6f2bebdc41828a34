"""Tiny Hugging Face models with random weights, and a tokenizer that splits long words."""

import string

import torch
import transformers

from manicap.capture.placement import seeded

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "dog", "sat", "ran", ".", "'"]
PIECES += [*string.ascii_letters, *(f"##{letter}" for letter in string.ascii_letters)]
SIZE = len(PIECES)
_BERT = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 9}
_WHISPER = {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in {"layers": 2, "attention_heads": 2, "ffn_dim": 9}.items()
}
_MODELS = {
    "bert": ("BertModel", {"vocab_size": SIZE, "max_position_embeddings": 40, **_BERT}),
    "gpt2": (
        "GPT2LMHeadModel",
        {"vocab_size": SIZE, "n_embd": 8, "n_layer": 2, "n_head": 2, "bos_token_id": 3, "eos_token_id": 3},
    ),
    "t5": (
        "T5ForConditionalGeneration",
        {
            "vocab_size": SIZE,
            "d_model": 8,
            "d_kv": 4,
            "d_ff": 9,
            "num_layers": 2,
            "decoder_start_token_id": 0,
        },
    ),
    "whisper": (
        "WhisperForConditionalGeneration",
        {"vocab_size": SIZE, "d_model": 8, "num_mel_bins": 5, "max_source_positions": 10, **_WHISPER}
        | {"pad_token_id": 3, "bos_token_id": 3, "eos_token_id": 3, "decoder_start_token_id": 2},
    ),
    "vit": ("ViTModel", {"image_size": 16, "patch_size": 8, **_BERT}),
    "resnet": (
        "ResNetForImageClassification",
        {"embedding_size": 4, "hidden_sizes": [8, 12], "depths": [1, 1]},
    ),
}


def tiny(name, seed=0, **changes):
    architecture, settings = getattr(transformers, _MODELS[name][0]), _MODELS[name][1]
    with seeded(seed):
        return architecture(architecture.config_class(**settings | changes)).eval()


def tokenizer(**options):
    vocabulary = {piece: number for number, piece in enumerate(PIECES)}
    return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False, **options)


def states(model, **one_input):
    """The hidden states of one input that runs alone, each without its batch axis."""
    with torch.no_grad():
        batch = {name: torch.as_tensor(value)[None] for name, value in one_input.items()}
        output = model(**batch, output_hidden_states=True)
    return [state[0] for name in output if name.endswith("hidden_states") for state in output[name]]


def given_to_analyze(monkeypatch):
    """A dict that gets, by key, the manifolds that an experiment would measure."""
    found = {}

    def keep(cells, **_):
        found.update({cell.key: cell.load() for cell in cells().cells})

    monkeypatch.setattr("manicap.experiments.passes.analyze", keep)
    return found
