"""`measure_text`: how a language model's layers untangle words, their tags, or whole sentences."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from manicap.errors import InputError, check_choice, needs_extra
from manicap.study.results import Results
from manicap.wording import counted

with needs_extra("models"):
    import transformers

    from manicap.capture import hub
    from manicap.capture.records import WORD_IDS
    from manicap.capture.tokens import SUBWORDS
    from manicap.experiments.by_name import Experiment, comma_separated, described
    from manicap.experiments.sentences import Sentence, is_conllu, read_conllu, read_table

logger = logging.getLogger("manicap")

_TOKENIZED_AT_ONCE = 256


class _Point(NamedTuple):
    """A word, or a whole sentence, and the positions that it has among the sentence's tokens."""

    sentence: int
    tokens: list[int]
    positions: list[int]
    group: Any


def measure_text(
    model: str | Path,
    file: str | Path,
    *,
    by: str | Iterable[str] | None = None,
    text: str | None = None,
    groups: str | None = None,
    mask: bool = False,
    reduce: str = "mean",
    layers: str | Iterable[int | str] | None = None,
    untrained: bool = False,
    dtype: str = "float32",
    batch_size: int | None = None,
    **options: Any,
) -> Results:
    """Sample words or sentences from a file, run a language model on them, and measure each layer.

    This is `manicap text`. Only the sentences that hold a sampled point are run.

    Parameters
    ----------
    model : str or Path
        A Hugging Face name, or a folder that `save_pretrained` wrote the model and its tokenizer to.
    file : str or Path
        CoNLL-U, whose words are the points. Or a table (CSV, TSV, JSON lines, Parquet or Excel) with a
        column of sentences, which are the points, and columns of labels.
    by : str or sequence of str, optional
        The labellings. For CoNLL-U: "word" (the default), "lemma", "upos", "xpos", "deprel", or a feature
        such as "Number". For a table: its columns, by default "label".
    text : str, optional
        A table's column of sentences. By default "text" or "sentence".
    groups : str, optional
        A table's column, such as the author, whose sentences are not independent.
    mask : bool, default False
        Replace each word by the mask token, one word at a time, and measure that token.
    reduce : {"mean", "first", "last"}
        Which of the tokens of a word, or of a sentence, make its point.
    layers : str or sequence, optional
        Numbers of hidden states, such as "0,4-8"; or module paths and patterns. By default all hidden states.
    untrained : bool, default False
        Add the model with random weights, as epoch 0.
    dtype : {"float32", "bfloat16", "float16"}
    batch_size : int, optional
    **options
        Those of `analyze`. `n_manifolds` (at most 50) and `n_points` (20) set the size of the sample.

    Returns
    -------
    Results

    Examples
    --------
    A tiny BERT stands in here for a name such as "google-bert/bert-base-cased".

    >>> words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "book"]
    >>> _ = transformers.BertTokenizer(vocab={w: i for i, w in enumerate(words)}).save_pretrained("bert")
    >>> config = transformers.BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1)
    >>> transformers.BertModel(config).save_pretrained("bert")
    >>> rows = ["text,mood", "good film,up", "good book,up", "bad film,down", "bad book,down"]
    >>> _ = Path("reviews.csv").write_text("\\n".join(rows))
    >>> results = measure_text("bert", "reviews.csv", by="mood", n_points=2, measures="capacity")
    >>> results.to_pandas().layer.unique().tolist()
    ['embeddings', 'encoder.layer.0']
    """
    path, name = Path(file).expanduser(), str(model)
    names = comma_separated(by or ("word" if is_conllu(path) else "label"))
    check_choice("way to reduce", reduce, SUBWORDS)
    if is_conllu(path) and (text or groups):
        raise InputError(
            "text and groups name columns of a table. In CoNLL-U, a word's group is its sentence."
        )
    if mask and not is_conllu(path):
        raise InputError("mask hides one word at a time, so it needs labels for words, from a CoNLL-U file.")
    experiment = Experiment(name, layers=layers, untrained=untrained, batch_size=batch_size, options=options)
    config = hub.load_config(name)
    tokenizer = _load_tokenizer(name, config, mask=mask)
    encode = partial(_encode, tokenizer, _most_tokens(tokenizer, config))

    samples = {labelling: experiment.sample() for labelling in names}
    points = _words(path, names, encode) if is_conllu(path) else _sentences(path, names, text, groups, encode)
    for labels, point in points:
        for labelling in labels.keys() & samples.keys():
            samples[labelling].offer(labels[labelling], point)
    chosen = {labelling: sample.chosen(f"values of {labelling}") for labelling, sample in samples.items()}
    sizes = {f"{n} set": described(n, [label for label, _ in pairs]) for n, pairs in chosen.items()}
    inputs, labels_by_word, input_groups = _inputs(chosen, tokenizer.mask_token_id if mask else None)

    network = hub.load_model(name, config, dtype)
    unit = "word in its sentence" if is_conllu(path) else "sentence"
    tokens = {"mean": "the mean over its tokens"}.get(reduce, f"its {reduce} token")
    method = f"Each point was the activation of {name} for a {unit}: " + (
        "the mask token that replaced it." if mask else f"{tokens}."
    )
    return experiment.measure(
        getattr(network, "text_model", network) if hasattr(config, "text_config") else network,
        lambda: inputs,
        labels_by_word,
        what=counted(len(inputs), "sentence"),
        source=inputs,
        settings={"corpus": str(path), **sizes, "masked": mask, "data_method": method},
        reduce="tokens",
        subword=reduce,
        groups=input_groups,
    )


def _load_tokenizer(name: str, config: Any, *, mask: bool) -> Any:
    architecture = transformers.MODEL_MAPPING.get(type(config), None)
    if getattr(architecture, "main_input_name", "input_ids") != "input_ids" and not hasattr(
        config, "text_config"
    ):
        raise InputError(f"{name} is a model of type {config.model_type!r}, which reads no text.")
    with hub.loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Without its files, transformers makes a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"{name} has no tokenizer. Save one into its folder with save_pretrained.")
    if mask and tokenizer.mask_token_id is None:
        raise InputError(f"{name} has no mask token. Leave out mask (--mask), or choose a model like BERT.")
    return tokenizer


def _most_tokens(tokenizer: Any, config: Any) -> int:
    positions = getattr(config.get_text_config(), "max_position_embeddings", None) or 0
    return min(tokenizer.model_max_length, positions if positions > 0 else 2**20)


def _encode(
    tokenizer: Any, most_tokens: int, items: Iterable[Any], *, offsets: bool
) -> Iterator[tuple[Any, list[int], list[tuple[int, int]]]]:
    """Each item, whose first part is its text; its tokens; and where they are in the text."""
    if offsets and not tokenizer.is_fast:
        raise InputError("This model's tokenizer cannot say where its tokens are, so words cannot be found.")
    items, n_cut = iter(items), 0
    while chunk := list(islice(items, _TOKENIZED_AT_ONCE)):
        encoded = tokenizer(
            [item[0] for item in chunk],
            truncation=True,
            max_length=most_tokens,
            return_offsets_mapping=offsets,
            split_special_tokens=True,  # "[MASK]" in a sentence is only text
        )
        n_cut += sum(len(tokens) == most_tokens for tokens in encoded["input_ids"])
        yield from zip(
            chunk, encoded["input_ids"], encoded.get("offset_mapping", [[]] * len(chunk)), strict=True
        )
    if n_cut:
        logger.warning(
            f"{counted(n_cut, 'sentence')} reached the model's {most_tokens:,} tokens, and end there."
        )


def _words(
    path: Path, names: list[str], encode: Callable[..., Any]
) -> Iterator[tuple[dict[str, str], _Point]]:
    sentences = encode(read_conllu(path, names), offsets=True)
    for number, (sentence, tokens, offsets) in enumerate(sentences):
        for word, positions in _own_tokens(sentence, offsets).items():
            # A model without a start token, such as GPT-2, gives its first position values so large that
            # they would swamp all others.
            if positions[0] > 0:
                yield sentence.words[word].labels, _Point(number, tokens, positions, number)


def _own_tokens(sentence: Sentence, offsets: list[tuple[int, int]]) -> dict[int, list[int]]:
    """The positions of each word that has tokens of its own.

    A token such as BERT's "don", of "do" and "n't", stands for neither word. A word whose end was truncated
    is incomplete. These give no point.
    """
    owners = {at: index for index, word in enumerate(sentence.words) for at in range(word.start, word.end)}
    positions: dict[int, list[int]] = {}
    shared: set[int] = set()
    for position, (start, end) in enumerate(offsets):
        words = {owners[at] for at in range(start, end) if at in owners}
        shared |= words if len(words) > 1 else set()
        for word in words:
            positions.setdefault(word, []).append(position)
    last = max((end for _, end in offsets), default=0)
    return {w: p for w, p in positions.items() if w not in shared and sentence.words[w].end <= last}


def _sentences(
    path: Path, names: list[str], text: str | None, groups: str | None, encode: Callable[..., Any]
) -> Iterator[tuple[dict[str, str], _Point]]:
    rows = read_table(path, text, [*names, *([groups] if groups else [])])
    for number, ((_, values), tokens, _) in enumerate(encode(rows, offsets=False)):
        if tokens:
            yield values, _Point(number, tokens, list(range(len(tokens))), values.get(groups, number))


def _inputs(
    chosen: dict[str, list[tuple[str, _Point]]], mask_token: int | None
) -> tuple[list[dict[str, Any]], dict[str, list[list[str | None]]], list[Any]]:
    """What `extract` needs: the inputs with their `word_ids`, each one's labels by word, and its group."""
    by_input: dict[tuple[int, ...], dict[int, tuple[_Point, dict[str, str]]]] = {}
    for labelling, pairs in chosen.items():
        for label, point in pairs:
            # A sentence runs once, except that each masked word needs a run of its own.
            start = point.positions[0]
            words = by_input.setdefault((point.sentence,) + (start,) * (mask_token is not None), {})
            words.setdefault(start, (point, {}))[1][labelling] = label
    inputs, groups = [], []
    labels: dict[str, list[list[str | None]]] = {labelling: [] for labelling in chosen}
    for _, words in sorted(by_input.items()):
        points = [point for point, _ in words.values()]
        tokens, spans = points[0].tokens, [point.positions for point in points]
        if mask_token is not None:  # one for the whole word, since several would give its length away
            tokens, spans = [*tokens[: spans[0][0]], mask_token, *tokens[spans[0][-1] + 1 :]], [spans[0][:1]]
        word_at = {position: word for word, span in enumerate(spans) for position in span}
        inputs.append({"input_ids": tokens, WORD_IDS: [word_at.get(at, -1) for at in range(len(tokens))]})
        groups.append(points[0].group)
        for labelling, rows in labels.items():
            rows.append([own.get(labelling) for _, own in words.values()])
    return inputs, labels, groups
