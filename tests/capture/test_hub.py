"""What a model's repository may ask for."""

import json

import pytest

import manicap as mc
from manicap.capture import hub


def test_a_configuration_cannot_name_pickled_weights(tmp_path):
    def read(file):
        (tmp_path / "config.json").write_text(
            json.dumps({"model_type": "bert", "transformers_weights": file})
        )
        return hub.read_config(str(tmp_path))

    assert read("other.safetensors")["model_type"] == "bert"
    with pytest.raises(mc.InputError, match="only safetensors"):
        read("adapter_model.bin")
