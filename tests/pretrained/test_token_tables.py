"""Reading pretrained token tables, and the models that use them."""

import json
import pickle
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

import fastmlp
from fastmlp import Predictor, TextClassifier, TextEncoder, TextRegressor, WindowTagger
from fastmlp.io._formats import model_folder
from fastmlp.io._formats.token_table import names_token_table, read_token_table
from fastmlp.pretrained._pieces import PieceTokenizer
from tests.support.token_tables import BERT, PIECES, TOPICS, definition, library_pieces, make, table

KINDS = ["uncased", "cased", "unigram", "bytes"]
UNSEEN = [f"please help with {word}" for words in TOPICS.values() for word in words[4:]]
THEIR_TOPICS = [topic for topic in TOPICS for _ in range(2)]
SCRAPS = [
    *PIECES[:26],
    *"aZ7é.[#?_\x00\x0b\x7f\xa0\u0301😀",
    " ",
    " ",
    "  ",
    "\n",
    "\t",
    "ing",
    "VAN",
]


@pytest.fixture(scope="module", params=KINDS)
def tokenizers(request, tmp_path_factory):
    folder = make(tmp_path_factory.mktemp("kind"), request.param)
    return PieceTokenizer.of(read_token_table(folder)), library_pieces(request.param)


@given(st.lists(st.lists(st.sampled_from(SCRAPS), max_size=25).map("".join), max_size=8))
def test_pieces_are_the_librarys(tokenizers, texts):
    ours, theirs = tokenizers
    starts, ids, _ = ours.of_texts(texts)
    assert [ids[a:b].tolist() for a, b in pairwise(starts)] == list(map(theirs, texts))


def test_lone_surrogates_and_endless_words_are_survived(tokenizers):
    starts = tokenizers[0].of_texts(["the \ud800 the", "a" * 300_000, "the " * 50_000]).offsets
    assert np.diff(starts)[[0, 2]].min() >= 2


def test_each_layout_gives_the_same_table(tmp_path):
    rows = table()
    make(tmp_path / "static" / "0_StaticEmbedding", tensors={"embedding.weight": rows})
    make(tmp_path / "half", tensors={"shared.weight": rows.astype(np.float16)})
    order, weights = np.arange(len(rows))[::-1].copy(), np.full(len(rows), 2.0)
    mapped = {"embeddings": rows[order] / 2, "mapping": order, "weights": weights}
    make(tmp_path / "mapped", tensors=mapped)
    shard = Path(make(tmp_path / "shards"), "model.safetensors")
    shard.rename(shard.with_name("part-2.safetensors"))
    index = {"weight_map": {"other": "part-1.safetensors", BERT: "part-2.safetensors"}}
    shard.with_name("model.safetensors.index.json").write_text(json.dumps(index))
    for name in ("static", "half", "mapped", "shards"):
        np.testing.assert_allclose(read_token_table(tmp_path / name).vectors, rows, atol=2e-3)


@pytest.mark.parametrize("name", ["embeddings", "embedding.weight"])
def test_a_static_models_int8_table_is_read(tmp_path, name):
    rows = (20 * table()).astype(np.int8)
    assert np.array_equal(read_token_table(make(tmp_path, tensors={name: rows})).vectors, rows)


@pytest.mark.parametrize("kind", KINDS)
def test_added_tokens_past_the_table_are_unknown(tmp_path, kind, tickets):
    parts = definition(kind)
    n_rows = len(parts["model"]["vocab"])
    folder = make(tmp_path, kind, {BERT: table()[:n_rows]})
    expected = TextEncoder(folder).encode(["my van", "the"])
    for number, content in enumerate(["<image>", "picture"], n_rows):
        parts["added_tokens"].append(parts["added_tokens"][0] | {"id": number, "content": content})
    (tmp_path / "tokenizer.json").write_text(json.dumps(parts))
    TextEncoder(folder).save(tmp_path / "e")
    found = fastmlp.load(tmp_path / "e").encode(["my van<image>", "thepicture", "<image>"])
    np.testing.assert_allclose(found, [*expected, np.zeros(13)], atol=1e-6)
    for features in ("tfidf", "embeddings"):
        model = TextClassifier(features, embeddings=folder, max_iter=1).fit(*tickets)
        assert np.isfinite(model.predict_proba(["<image> van"])).all()
    tagger = WindowTagger(embeddings=folder, max_iter=1).fit([["<image>", "van"]], [[0, 1]])
    assert len(tagger.predict([["<image>"]])[0]) == 1


def test_a_tokenizer_may_set_no_limit_on_a_words_length(tmp_path):
    parts = definition()
    parts["model"]["max_input_chars_per_word"] = None
    folder = make(tmp_path)
    (tmp_path / "tokenizer.json").write_text(json.dumps(parts))
    tokenizer = PieceTokenizer.of(read_token_table(folder))
    # The last word is not ASCII, so the library cuts it.
    starts = tokenizer.of_texts(["van", "b" * 300, "é" + "b" * 299]).offsets
    assert np.diff(starts).tolist() == [1, 300, 300]


def test_a_tokenizer_is_saved_packed(tmp_path):
    tokenizer = PieceTokenizer.of(read_token_table(make(tmp_path)))
    packed = tokenizer.to_plain()["definition"]
    assert len(packed) < len(tokenizer.definition) / 2
    again = PieceTokenizer.unpacked("mine", packed, tokenizer.pieces)
    assert np.array_equal(again.definition, tokenizer.definition)
    for damaged in (packed[:-40], packed[::-1], packed[:0]):
        with pytest.raises(ValueError, match="tokenizer of mine"):
            PieceTokenizer.unpacked("mine", damaged, tokenizer.pieces)


def weights(**tensors):
    return lambda folder: save_file(tensors, folder / "model.safetensors")


def quantised(dtype, *others):
    parts = {"weight": np.ones((len(PIECES), 2), dtype)}
    parts |= {name: np.ones((len(PIECES), 1), np.float16) for name in others}
    return weights(**{f"model.embed_tokens.{name}": part for name, part in parts.items()})


def text(name, content):
    return lambda folder: (folder / name).write_text(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        (text("tokenizer.json", "{"), "not a JSON object"),
        (text("tokenizer.json", '{"model": {"type": "Later"}}'), "not supported"),
        (text("model.safetensors", "version https://git-lfs"), "damaged"),
        (weights(conv=table()), "named as a table"),
        (weights(embeddings=table()[:9]), "its table 9 rows"),
        (weights(embeddings=table()[0]), "two sides"),
        (weights(embeddings=table() * np.nan), "NaN"),
        (weights(embeddings=table(), mapping=np.full(len(PIECES), 999)), "do not fit"),
        (quantised(np.uint32, "scales", "biases"), "quantised, with the type U32"),
        (quantised(np.uint8, "scales"), "quantised, with the type U8"),
        (quantised(np.int8, "weight_scale"), "quantised, with the type I8"),
        (quantised(np.int32), "quantised, with the type I32"),
        (weights(embeddings=table().astype(np.uint32)), "is quantised"),
        (weights(embeddings=table().astype(np.int8), scales=table()[:, 0].copy()), "is quantised"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_model_is_one_line(tmp_path, spoil, message):
    make(tmp_path)
    spoil(tmp_path)
    with pytest.raises(ValueError, match=message) as caught:
        TextEncoder(tmp_path).encode(["a"])
    assert str(tmp_path) in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_mistyped_path_is_not_taken_for_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    assert names_token_table("someone/some-model")
    for path in ("models/typo", "data/vectors.bin", "./a/b", "vectors", Path("a/b")):
        assert not names_token_table(path)


@pytest.mark.parametrize("is_up", [True, False])
def test_a_missing_model_or_hub_is_one_line(tmp_path, monkeypatch, is_up):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if is_up:
                self.send_response(404)
                self.send_header("X-Error-Code", "RepoNotFound")
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        command = [sys.executable, "-m", "fastmlp", "encode", "no/such", "-o", tmp_path / "v.npy"]
        done = subprocess.run(command, input="a", capture_output=True, text=True)
        server.shutdown()
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert ("nor a model" if is_up else "the network") in done.stderr


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_hubs_progress_shows_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    def download(name, allow_patterns, tqdm_class):
        tqdm_class(total=1, desc="Fetching").close()
        return name

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setattr(model_folder, "shows_progress", lambda: is_terminal)
    model_folder.fetch("owner/name", [])
    assert ("Fetching" in capsys.readouterr().err) == is_terminal


@pytest.fixture(scope="module")
def model(tickets, token_table):
    return TextClassifier(embeddings=token_table, random_state=0).fit(*tickets)


def test_the_table_tells_words_that_training_never_saw(model, tickets):
    assert model.predict(UNSEEN).tolist() == THEIR_TOPICS
    assert TextClassifier(random_state=0).fit(*tickets).score(UNSEEN, THEIR_TOPICS) < 1
    assert model.explain("please help with freight")[0][0] == "freight"


def test_a_useless_table_does_no_harm(tickets, tmp_path):
    folder = make(tmp_path, "bytes")
    model = TextClassifier(embeddings=folder, random_state=0).fit(
        tickets[0][:100], tickets[1][:100]
    )
    assert model.score(tickets[0][100:], tickets[1][100:]) > 0.98


def test_other_text_models_take_a_table(tickets, token_table):
    values = [list(TOPICS).index(label) for label in tickets[1]]
    regressor = TextRegressor(embeddings=token_table, random_state=0).fit(tickets[0], values)
    assert regressor.predict(UNSEEN)[:2].max() < regressor.predict(UNSEEN)[4:].min()
    pooled = TextClassifier("embeddings", embeddings=token_table, random_state=0).fit(*tickets)
    assert pooled.predict(UNSEEN).tolist() == THEIR_TOPICS


def test_the_file_needs_no_table_and_no_scikit_learn(tickets, token_table, tmp_path):
    folder = shutil.copytree(token_table, tmp_path / "table")
    model = TextClassifier(embeddings=folder, random_state=0).fit(*tickets)
    model.save(path := tmp_path / "m")
    shutil.rmtree(folder)
    for other in (fastmlp.load(path), Predictor.load(path, "r"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(other.predict_proba(UNSEEN), model.predict_proba(UNSEEN))
    script = f"""
import sys, fastmlp
found = fastmlp.Predictor.load({str(path)!r}).predict(["van"])
print(*found, {{"scipy", "sklearn"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [
        b"shipping",
        b"set()",
    ]


def test_it_goes_on_and_compresses(model, tickets, tmp_path):
    more = pickle.loads(pickle.dumps(model))
    more.partial_fit(["cancel subscription", "subscription ends"] * 10, ["cancel"] * 20)
    assert more.predict(["subscription", "parcel delayed"]).tolist() == ["cancel", "shipping"]
    for size in (0.025, 0.012):
        pickle.loads(pickle.dumps(model)).compress(size).save(tmp_path / "m")
        assert (tmp_path / "m").stat().st_size <= 1e6 * size
        assert fastmlp.load(tmp_path / "m").score(*tickets) > 0.95


@pytest.mark.parametrize("kind", ["cased", "unigram"])
def test_a_tagger_tells_unseen_words_apart(tmp_path, kind):
    seen, unseen = (
        [([word, "my"], [f"B-{topic}", "O"]) for topic, own in TOPICS.items() for word in own[part]]
        for part in (slice(4), slice(4, 6))
    )
    model = WindowTagger(embeddings=make(tmp_path / "t", kind), random_state=0).fit(seen)
    model.save(tmp_path / "m")
    shutil.rmtree(tmp_path / "t")
    sentences, tags = map(list, zip(*unseen, strict=True))
    assert model.predict(sentences) == Predictor.load(tmp_path / "m").predict(sentences) == tags


def test_train_takes_a_table(run, tickets, token_table):
    rows = (f"__label__{label} {text}\n" for text, label in zip(*tickets, strict=True))
    Path("t.txt").write_text("".join(rows))
    Path("new.txt").write_text("\n".join(UNSEEN))
    assert run("train", "t.txt", "-o", "m", "--embeddings", token_table, "--workers", 1)[0] == 0
    assert fastmlp.load("m").features == "tfidf"
    assert run("predict", "m", "new.txt")[1].split() == THEIR_TOPICS
    assert run("info", "m")[0] == 0
