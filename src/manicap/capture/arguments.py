"""Which field of an input is which argument of the model."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn

from manicap.capture import huggingface
from manicap.capture.padding import GIVEN_LENGTH, is_length
from manicap.capture.records import N_WORDS, WORD_IDS, Field, Packed, Record, are_tokens, is_mask
from manicap.errors import InputError

_DECODER_INPUTS = ("decoder_input_ids", "decoder_inputs_embeds", "tgt")


class Arguments:
    """Matches the fields of the first record to parameters. Indices, file names and labels stay behind.

    Attributes
    ----------
    forward : callable
        What is called: the model, the user's function, or the model's encoder.
    names : dict
        Each field that the model gets, and its name there.
    main : field
        The one that counts as "input".
    decoder : field or None
        The one that a decoder reads.
    """

    def __init__(
        self,
        model: nn.Module,
        forward: Callable[..., Any] | None,
        record: Record,
        label_fields: list[Field],
        length: Field | None,
    ) -> None:
        self.forward = forward or model
        self.names: dict[Field, Field] = {}
        self._positional: list[Field] = []
        self._whole = False  # whether the model takes one dict
        self._encoder = None
        if (
            forward is None
            and huggingface.is_encoder_decoder(model)
            and record.keys().isdisjoint(_DECODER_INPUTS)
        ):
            if are_tokens(record.get("labels")) and "labels" in _signature(model).parameters:
                self.names["labels"] = "labels"  # the model makes its decoder's inputs from them
            else:
                self._encoder = model.get_encoder()  # type: ignore[operator]
        fields = {field: value for field, value in record.items() if field not in label_fields}
        # A Hugging Face model takes any keyword, and hands it on to layers that may not.
        by_name_only = forward is None and huggingface.config_of(model) is not None
        self._bind(_signature(self.forward), fields, length, by_name_only=by_name_only)
        decoders = [f for f, name in self.names.items() if name in (*_DECODER_INPUTS, "labels")]
        self.decoder = next((f for f in decoders if f != self.main and isinstance(record[f], Tensor)), None)

    def _bind(
        self, signature: inspect.Signature, fields: Record, length: Field | None, *, by_name_only: bool
    ) -> None:
        parameters = signature.parameters.values()
        slots = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        kinds = {p.kind for p in parameters}
        arrays = [f for f, v in fields.items() if isinstance(v, Packed) or getattr(v, "ndim", 0) > 0]
        if not arrays:
            types = ", ".join(type(value).__name__ for value in fields.values())
            raise InputError(
                f"An input must hold a tensor, but the first holds only {types}. "
                "Tokenize text and turn images into tensors first."
            )
        for field in (field for field in fields if isinstance(field, int)):
            slot = slots[len(self._positional)] if len(self._positional) < len(slots) else None
            if slot is None:
                wanted = inspect.Parameter.VAR_POSITIONAL in kinds and field in arrays
            else:
                wanted = field in arrays or slot.default is slot.empty or is_length(slot.name)
            if wanted:
                self._positional.append(field)
                self.names[field] = slot.name if slot else field
        # A tokenizer's notes on words are for manicap, unless the model has its own use for that name.
        ours = {"label", "labels", GIVEN_LENGTH, N_WORDS} | ({WORD_IDS} - signature.parameters.keys())
        named = [field for field in fields if isinstance(field, str) and field not in ours]
        self.names |= {field: field for field in named if field in signature.parameters}
        data = [field for field in arrays if field in named and not is_mask(field)]
        if not self._positional and slots and not self.names.keys() & data:
            self._whole = len(data) > 1 or slots[0].name in ("batch", "features", "sample")
            self._positional = [] if self._whole else [*data]
            self.names |= {field: field for field in (named if self._whole else data)}
        elif inspect.Parameter.VAR_KEYWORD in kinds and not by_name_only:
            self.names |= {field: field for field in named if field in arrays}
        if length is not None and length not in self.names:
            for parameter in parameters:
                if is_length(parameter.name) and parameter.name not in self.names.values():
                    self.names[length] = parameter.name
        order = {slot.name: position for position, slot in enumerate(slots)}
        passed = [field for field in arrays if field in self.names and not is_mask(self.names[field])]
        if not passed:
            raise InputError(
                f"The inputs' fields are {list(fields)}, but the model takes {list(signature.parameters)}. "
                "Rename the fields, or pass forward=, a function that takes them and calls the model."
            )
        self.main = min(passed, key=lambda f: -1 if f in self._positional else order.get(str(f), len(order)))

    def fall_back_to_encoder(self) -> bool:
        """Call only the encoder from now on, if there is one and its decoder was given no input."""
        self.forward = self._encoder or self.forward
        return self._encoder is not None

    def fields_of(self, sequence: Field, fields: Iterable[Field]) -> dict[Field, Field]:
        """Those of `fields` that go with the input or with the decoder's input, and their names."""
        names = {field: self.names.get(field, field) for field in fields}
        if sequence != self.main:
            own = {
                f: str(n)
                for f, n in names.items()
                if f == sequence or str(n).startswith(("decoder_", "tgt_"))
            }
            return {field: name.removeprefix("decoder_") for field, name in own.items()}
        # A decoder's memory is its encoder's output, unless it is an input of its own.
        others = ("memory",) * ("memory" in names.values()) + ("decoder_", "target", "label", "pixel_values")
        others += ("tgt",) * (names[sequence] != "tgt")
        return {f: name for f, name in names.items() if f == sequence or not str(name).startswith(others)}

    def call(self, batch: Record, forward: Callable[..., Any] | None = None) -> Any:
        """Call the model on a batch, or another function in the same way."""
        forward = forward or self.forward
        if self._whole:
            return forward(batch)
        keywords = {str(self.names[f]): value for f, value in batch.items() if f not in self._positional}
        return forward(*(batch[field] for field in self._positional), **keywords)


def _signature(forward: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(forward.forward if isinstance(forward, nn.Module) else forward)
