"""What tools/fuzz.py runs on each input. Only a ValueError may come of a bad one.

Inputs that once failed are in tests/found/, named for their target.
"""

import bz2
import io
import json
import tempfile
import warnings
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open
from scipy import sparse

import fastmlp
import fastmlp.fasttext
from fastmlp._native.json_lines import DEEPEST
from fastmlp._native.words import Encoder
from fastmlp.io import read_conll, read_labeled, read_spans
from fastmlp.io._files.source import Layout
from fastmlp.io._formats import model_file as _model_file
from fastmlp.text._sources import FileList, Prose
from tests.support import fasttext_files, gensim_seeds
from tests.support.json_lines import check_block


@contextmanager
def scratch_file(name="input", data=b""):
    # Windows cannot remove a file that the caller still maps.
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with scratch as folder, warnings.catch_warnings(action="ignore"):
        (path := Path(folder, name)).write_bytes(data)
        yield path


def tokenizer(data):
    flags, text = data[0], data[1:]
    Encoder(flags % 2).add_lines(text)  # unchecked, so that broken UTF-8 reaches the C code
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        documents = text.decode(errors="surrogateescape").split("\f")
        vectorizer = fastmlp.TfidfVectorizer(
            analyzer=["word", "char", "char_wb", "word"][flags >> 1 & 3],
            strip_accents=[None, "unicode", "ascii", None][flags >> 3 & 3],
            lowercase=bool(flags & 32),
            ngram_range=(1, 3 if flags & 64 else 1),
        )
        matrix = vectorizer.fit_transform(documents)
        assert (matrix != vectorizer.transform(documents)).nnz == 0
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        errors = "replace" if flags & 128 else "strict"
        corpus = fastmlp.Corpus(io.BytesIO(text), tokenize=flags % 2, errors=errors, workers=1)
        assert sum(map(len, corpus)) == corpus.n_tokens


def vectors(data):
    with scratch_file(data=data[1:]) as path, suppress(ValueError):
        wv = fastmlp.KeyedVectors.load_word2vec_format(
            path, limit=data[0] % 4 or None, unicode_errors="replace" if data[0] & 4 else "strict"
        )
        assert wv.vectors.shape == (len(wv.key_to_index), wv.vector_size)
        assert np.isfinite(wv.vectors).all()


def labelled(data):
    suffix = ("csv", "tsv", "jsonl", "txt", "conll", "conllu", "json", "dat")[data[0] % 8]
    columns = {"text": "text", "label": "label"} if data[0] & 8 else {}
    layouts = [{}, {"delimiter": " "}, {"quotechar": ""}, {"header": False, "quotechar": "'"}]
    options = columns | layouts[data[0] >> 4 & 3]
    with scratch_file(f"input.{suffix}", data[1:]) as path:
        with suppress(ValueError):
            items, labels = read_conll(path) if "conll" in suffix else read_labeled(path, **options)
            assert len(items) == len(labels)
        with suppress(ValueError):
            list(Prose(Layout(), None).blocks(FileList([path])))


def fasttext(data):
    """Open a model, and give it its own bytes as text."""
    with scratch_file(data=fasttext_files.expanded(data[1:])) as path, suppress(ValueError):
        loaded = fastmlp.fasttext.load_model(path, mmap=bool(data[0] & 1))
        lines = data.decode(errors="surrogateescape").split("\n")
        for text in (*lines[:3], *loaded.get_words(on_unicode_error="replace")[:3]):
            assert loaded.get_word_vector(text).shape == (loaded.get_dimension(),)
            assert loaded.get_sentence_vector(text.replace("\n", " ")).shape == loaded[text].shape
        k, threshold = data[0] >> 1 & 3 or -1, 0.2 if data[0] & 8 else 0.0
        for labels, shares in zip(*loaded.predict(lines, k, threshold, "replace"), strict=True):
            assert len(labels) == len(shares)
            assert np.isfinite(shares).all()
        path.with_name("lines").write_bytes(b" " + data)  # so that it is not taken as compressed
        loaded.test(path.with_name("lines"), k, threshold)


def json_lines(data):
    """Compare the compiled reader with Python's, unless the rows may nest too deep for it."""
    if data.count(b"[") + data.count(b"{") < DEEPEST:
        check_block(data[1:] + b"\n", [["text"], ["a", "b"]][: 1 + data[0] % 2], ["label"])


def spans(data):
    suffix = ("json", "jsonl", "csv", "txt")[data[0] % 4]
    with scratch_file(f"input.{suffix}", data[1:]) as path, suppress(ValueError):
        sentences, tags = read_spans(path, table="data" if data[0] & 4 else None)
        assert list(map(len, sentences)) == list(map(len, tags))


SAVED = [
    *("bernoullinb-1", "checkpoint-1", "corpus-1", "frozenphrases-1", "logisticregression-1"),
    *("mlpclassifier-1", "mlpregressor-1", "multinomialnb-1", "perceptron-1", "phrases-1"),
    *("textclassifier-1", "textregressor-1", "tfidf-1", "vectors-1", "windowtagger-1"),
    *("word2vec-1", "word2vec-tree-1", "textclassifier-2", "textregressor-2", "windowtagger-2"),
]
VALUES = [None, True, -1, 0, 1, 2, 3, 17, 2**31, 2**64, 0.5, 1e308, "", "x", [], [1], {}, [[]]]
CHANGES = [
    lambda array, n: array[: n % (len(array) + 1)],
    lambda array, n: array[..., :-1],
    lambda array, n: array.T,
    lambda array, n: array.ravel(),
    lambda array, n: array[None],
    lambda array, n: np.concatenate([array, array]),
    lambda array, n: array.astype("?bBiIqQefd"[n % 10]),
    lambda array, n: np.where(np.arange(array.size).reshape(array.shape) == n, ~n, array),
    lambda array, n: np.roll(array, n),
    lambda array, n: np.full_like(array, n % 128),
    lambda array, n: (array * float(n**5)).astype(array.dtype),
]


def places(node):
    if isinstance(node, dict | list):
        for key in list(node if isinstance(node, dict) else range(min(len(node), 8))):
            yield node, key
            yield from places(node[key])


def use(model):
    rows, texts = np.ones((2, 3)), ["Lost my café card", "the 猫 new york"]
    sentences = [text.split() for text in texts] * 5
    for call in (
        lambda: model.predict(rows),
        lambda: model.partial_fit(sparse.csr_array(rows), [0, 1]),
        lambda: model.predict(texts),
        lambda: model.extract(texts[0]),
        lambda: model.transform(texts),
        lambda: getattr(model, "wv", model).most_similar(7),
        lambda: model.train(sentences, epochs=1),
        lambda: model[sentences[1]],
        lambda: model.infer_vector(sentences[1], epochs=1),
        lambda: fastmlp.Word2Vec(model, min_count=1, vector_size=2, workers=1, epochs=1),
        lambda: fastmlp.Phrases(model),
    ):
        with suppress(Exception):  # it loaded, so only a crash or a hang is a finding
            call()


def gensim(data):
    pickled, _, side = data[1:].partition(gensim_seeds.SIDE)
    with scratch_file(data=pickled) as path:
        Path(f"{path}.vectors.{'npz' if side[:1] == b'P' else 'npy'}").write_bytes(side)
        try:
            loaded = fastmlp.load(path, "r" if data[0] % 4 == 3 else None)
        except ValueError:
            return
        use(loaded)


def model(data):
    """Edit a saved file, four bytes to an edit. Its checksum is made anew, to get past that."""
    original = Path(__file__).parents[1] / "saved" / f"{SAVED[data[0] % len(SAVED)]}.model"
    with safe_open(original, "np") as file:
        described = json.loads(file.metadata()["fastmlp"])
        tensors = {name: file.get_tensor(name) for name in sorted(file.keys())}
    edits = [data[at : at + 4] for at in range(1, min(len(data) - 3, 24), 4)]
    with scratch_file() as path:
        for kind, high, low, n in edits:
            if kind % 8 < 3 and (found := list(places(described))):
                node, key = found[(256 * high + low) % len(found)]
                if n % 20 < len(VALUES):
                    node[key] = json.loads(json.dumps(VALUES[n % 20]))
                else:
                    del node[key]
            elif kind % 8 < 6 and tensors:
                name = list(tensors)[high % len(tensors)]
                tensors[name] = CHANGES[low % len(CHANGES)](tensors[name], n)
            elif kind % 8 == 6 and tensors:
                del tensors[list(tensors)[high % len(tensors)]]
        _model_file.write_model(path, described.get("class"), described.get("state"), tensors)
        raw = bytearray(path.read_bytes())
        for kind, high, low, n in edits:
            raw[(256 * high + low) % len(raw)] ^= n if kind % 8 == 7 else 0
        path.write_bytes(raw)
        try:
            loaded = fastmlp.load(path, "r" if data[0] > 220 else None)
        except ValueError:
            return
        use(loaded)


TARGETS = {
    target.__name__: target
    for target in (tokenizer, vectors, labelled, spans, json_lines, model, gensim, fasttext)
}
SEEDS = {
    "fasttext": fasttext_files.SEEDS,
    "tokenizer": ["Ünïcode ΣΑΣ İx e\u0301 각\u11a8 ﬁ_1\r\n\fsecond line ".encode() * 3],
    "vectors": [b"2 2\na 1 -2e3\nb .5 6\n", b"a b 1 2\nc 3 4\n", b"1 2\na \0\0\x80?\0\0\0@\n"],
    "labelled": [
        b'text,label\n"a, ""b""\nc",x\nd,y\n',
        b"text\tlabel\na\t1.5\nb\t2\n",
        b'{"text": "a", "label": ["x"]}\n{"text": "b", "label": []}\n',
        b"__label__x a b\n__label__y __label__z c\n",
        b"-DOCSTART- O\n\nWe O\nZo\xc3\xab B-PER\n\nx O\n",
        b"# text\n1\tWe\twe\tPRON\tPRP\t_\t0\troot\t_\t_\n\n",
        b'{"n": -1.5, "a": {"data": [{"text": "a", "label": 1}, {"text": "b", "label": 2}]}}',
        b"Title\nid;text;tags\n1;\"a\"-b;['x' 'y']\n2;c;(\"z\",)\n",
        b"id\ttoken\ttag\tner\n1\ta\tB-X\tO\n2\t\tO\tO\n",
        bz2.compress(b"text,label\n") + bz2.compress(b"a,b\n"),
    ],
    "spans": [
        b'[["Lee\'s a/b.", {"entities": [[0, 3, "P"], [2, 7, "Q"]]}]]',
        b'{"text": "a b", "spans": [{"start": 0, "end": 1, "label": "P"}], "answer": "accept"}\n',
        b'{"data": [{"tokens": ["a", "b"], "tags": ["O", 1], "ner_tags": [1, 2]}]}',
        b'[{"data": {"text": "a b"}, "annotations": [{"was_cancelled": false, "result": '
        b'[{"value": {"start": 2, "end": 3, "text": "b", "labels": ["P"]}}]}]}]',
        b'text,label\na,"[[0, 1, ""P""]]"\n',
    ],
    "json_lines": [
        b'{"text": " \\ud83d\\ude00\xc3\xa9", "a": {"b": "\\n"}, "n": [-1.5e3, null]}\n{}'
    ],
    "model": [b"", b"\0\0\3\2", b"\3\0\0\1"],
}


@cache
def seeds_of(target):
    """Return the inputs to start from. gensim's are made on demand, as it may not be installed."""
    return gensim_seeds.seeds() if target == "gensim" else SEEDS[target]
