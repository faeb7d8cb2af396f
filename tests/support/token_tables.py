"""Tiny pretrained models, in the layouts that the Hub has."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer

TOPICS = {
    "billing": ["invoice", "refund", "charged", "payment", "receipt", "overdraft"],
    "login": ["password", "locked", "account", "username", "credentials", "signin"],
    "shipping": ["parcel", "courier", "delayed", "tracking", "freight", "van"],
}
WORDS = [word for words in TOPICS.values() for word in words] + ["the", "my", "café", "東"]
LETTERS = string.ascii_letters[:-3] + string.digits  # a word with X, Y or Z is unknown, if cased
PIECES = [
    "[UNK]",
    "[CLS]",
    *WORDS,
    *LETTERS,
    *(f"##{c}" for c in LETTERS),
    "##ing",
    "##é",
    *".,!'[",
]
BERT = "bert.embeddings.word_embeddings.weight"


def definition(kind="uncased"):
    """Return what a tokenizer.json holds."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [{"id": n, "content": PIECES[n], "special": True, **flags} for n in (0, 1)]
    parts = {"version": "1.0", "added_tokens": added, "truncation": None, "padding": None}
    parts |= {"normalizer": None, "post_processor": None, "decoder": None}
    if kind == "unigram":
        pieces = [*PIECES[:2], *(f"▁{word}" for word in WORDS), "▁", *LETTERS]
        return parts | {
            "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
            "model": {"type": "Unigram", "unk_id": 0, "vocab": [[one, -1.0] for one in pieces]},
        }
    if kind == "bytes":
        pieces = [*PIECES[:2], "Ġ", *LETTERS, "Ġt", "Ġm"]
        numbers = {piece: n for n, piece in enumerate(pieces)}
        return parts | {
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
            "model": {
                "type": "BPE",
                "unk_token": "[UNK]",
                "vocab": numbers,
                "merges": ["Ġ t", "Ġ m"],
            },
        }
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    return parts | {
        "normalizer": {"type": "BertNormalizer", "lowercase": kind == "uncased", **cleaning},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 12,
            "vocab": {piece: n for n, piece in enumerate(PIECES)},
        },
    }


def table():
    """Return vectors in which the words of a topic are alike."""
    rng = np.random.default_rng(0)
    rows = 0.2 * rng.normal(size=(len(PIECES), 13))
    for words in TOPICS.values():
        rows[[PIECES.index(word) for word in words]] += rng.normal(size=13)
    return rows.astype(np.float32)


def make(folder, kind="uncased", tensors=None, config=None):
    """Write a model, and return its folder's name."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(definition(kind)))
    save_file(tensors or {BERT: table(), "other": np.ones(3)}, folder / "model.safetensors")
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def library_pieces(kind):
    """Return a function that gives a text's known pieces, by the tokenizers library alone."""
    tokenizer = Tokenizer.from_str(json.dumps(definition(kind)))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return lambda text: [n for n in tokenizer.encode(text, add_special_tokens=False).ids if n]
