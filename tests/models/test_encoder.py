"""TextEncoder, and the encode command."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fastmlp
from fastmlp import FastText, KeyedVectors, TextEncoder
from fastmlp.pretrained import _mean_vectors as _encoding
from tests.support.sentence_models import mean_vectors
from tests.support.token_tables import library_pieces, make, table

TEXTS = ["My parcel, my van!", "", "the café 東 refunding", "😀", "the " * 30 + "van"]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_model2vec_folder_gives_the_mean_of_its_first_tokens(tmp_path, normalize):
    config = {"normalize": normalize, "max_length": 200}
    folder = make(tmp_path, tensors={"embeddings": table()}, config=config)
    pieces = list(map(library_pieces("uncased"), TEXTS))
    means = np.array([table()[own].sum(axis=0) / max(len(own), 1) for own in pieces])
    encoder = TextEncoder(folder)
    np.testing.assert_allclose(
        encoder.encode(TEXTS), unit(means) if normalize else means, atol=1e-6
    )
    assert np.array_equal(*encoder.encode(["." * 200, "." * 200 + "van"]))
    assert encoder.encode("van").shape == (encoder.vector_size,) == (13,)
    assert encoder.encode([]).shape == (0, 13)


@pytest.mark.parametrize(("most", "n_unknown"), [(512, 600), (512, 512), (20, 35)])
def test_unknown_tokens_do_not_count_towards_model2vecs_limit(tmp_path, most, n_unknown):
    folder = make(tmp_path, tensors={"embeddings": table()}, config={"max_length": most})
    TextEncoder(folder).save(tmp_path / "e")
    van, stop = table()[library_pieces("uncased")("van.")]
    texts = ["猫" * n_unknown + " van", "猫" * n_unknown + "." * (most - 1) + "van."]
    for encoder in (TextEncoder(folder), fastmlp.load(tmp_path / "e")):
        expected = [van, ((most - 1) * stop + van) / most]
        np.testing.assert_allclose(encoder.encode(texts), expected, atol=1e-4)


def test_a_fit_weighs_by_rarity_and_centres(token_table):
    texts = ["the van", "the refund", "the password", "the the van"]
    encoder = TextEncoder(token_table, normalize=False)
    the, van = encoder.encode(["the", "van"])
    np.testing.assert_allclose(encoder.fit_transform(iter(texts)).mean(axis=0), 0, atol=1e-6)
    both, alone = encoder.encode(["the van", "van"])
    share = (both - alone) / (the - van)
    np.testing.assert_allclose(share, share[0], atol=1e-3)
    assert 0 < share[0] < 0.45
    assert not encoder.encode(["", "van"])[0].any()


def test_threads_and_slices_keep_the_rows_in_order(token_table, tickets, monkeypatch):
    whole = TextEncoder(token_table, n_jobs=1).fit_transform(tickets[0])
    monkeypatch.setattr(_encoding, "_SLICE_CHARACTERS", 300)
    sliced = TextEncoder(token_table, n_jobs=3).fit_transform(tickets[0])
    np.testing.assert_allclose(sliced, whole, atol=1e-5)


def test_text_is_split_as_the_vectors_corpus_was():
    vectors = KeyedVectors(5)
    vectors.add_vectors(["US", "us", "c++", "c", "don't"], np.eye(5))
    found = TextEncoder(vectors).encode(["US", "Us", "c++", "(C)", "don't,"])
    np.testing.assert_allclose(found, np.eye(5))
    with pytest.warns(UserWarning, match="2 of 2 texts have no known token"):
        TextEncoder(vectors).encode(["other", "words"])


def test_subwords_give_unseen_words_a_vector(sentences, tmp_path):
    wv = FastText(sentences, vector_size=8, bucket=50, epochs=1, workers=1).wv
    TextEncoder(wv, normalize=False).save(tmp_path / "e")
    found = fastmlp.load(tmp_path / "e").encode("a1 a111")
    np.testing.assert_allclose(found, (wv["a1"] + wv["a111"]) / 2, atol=1e-6)


@pytest.mark.parametrize("fitted", [False, True])
def test_the_file_holds_the_table(token_table, tickets, tmp_path, fitted):
    encoder = TextEncoder(folder := shutil.copytree(token_table, tmp_path / "table"))
    expected = (encoder.fit(tickets[0]) if fitted else encoder).encode(TEXTS)
    encoder.save(tmp_path / "e")
    shutil.rmtree(folder)
    for other in (fastmlp.load(tmp_path / "e"), pickle.loads(pickle.dumps(encoder))):
        assert np.array_equal(other.encode(TEXTS), expected)


def test_it_is_a_transformer(token_table, tickets):
    pipeline = clone(make_pipeline(TextEncoder(token_table), LogisticRegression())).fit(*tickets)
    assert pipeline.predict(["freight", "overdraft"]).tolist() == ["shipping", "billing"]


def test_a_failed_fit_keeps_the_encoder(token_table, tickets):
    encoder = TextEncoder(token_table).fit(tickets[0])
    before = encoder.encode(TEXTS)
    for texts, message in ((["van"], "two texts"), (["😀", ""], "none of"), (["a", 3], "1")):
        with pytest.raises((ValueError, TypeError), match=message):
            encoder.fit(texts)
    assert np.array_equal(encoder.encode(TEXTS), before)


def test_the_command_writes_a_row_for_each_text(run, token_table):
    Path("t.txt").write_text("\n".join(TEXTS) + "\n", "utf-8")
    assert run("encode", token_table, "t.txt", "-o", "v.npy")[0] == 0
    assert np.array_equal(np.load("v.npy"), TextEncoder(token_table).encode(TEXTS))

    Path("t.csv").write_text("id,text\n007,my van\n008,\n009,the refund\n")
    assert (
        run("encode", token_table, "t.csv", "-o", "v.parquet", "--fit", "--save-encoder", "e")[0]
        == 0
    )
    rows = pyarrow.parquet.read_table("v.parquet").to_pydict()
    assert rows["id"] == ["007", "008", "009"]
    assert run("encode", "e", "t.csv", "-o", "v.npy")[0] == run("info", "e")[0] == 0
    expected = TextEncoder(token_table).fit_transform(["my van", "", "the refund"])
    for found in (rows["embedding"], np.load("v.npy")):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    status, _, error = run("encode", token_table, "t.txt", "-o", "v.csv")
    assert (status, ".npy or .parquet" in error) == (1, True)


def cosines(first, second):
    return (unit(first) * unit(second)).sum(axis=1)


def test_a_teachers_vectors_are_learned_and_kept_without_it(tickets, token_table, tmp_path):
    texts, new = tickets[0][:350], tickets[0][350:]
    encoder = TextEncoder(token_table, teacher=lambda some: 3 + mean_vectors(some), random_state=0)
    with pytest.raises(NotFittedError):
        encoder.encode(new)
    found, wanted = encoder.fit(texts).encode(new), 3 + mean_vectors(new)
    centre = wanted.mean(axis=0)
    assert encoder.agreement_ == pytest.approx(
        cosines(found - centre, wanted - centre).mean(), 0.05
    )
    assert encoder.agreement_ > 0.9
    assert np.linalg.norm(found - wanted) < 0.4 * np.linalg.norm(wanted - centre)
    assert not encoder.encode(["", "van"])[0].any()
    assert encoder.encode([]).shape == (0, encoder.vector_size) == (0, 13)
    encoder.save(tmp_path / "e")
    for other in (fastmlp.load(tmp_path / "e"), pickle.loads(pickle.dumps(encoder))):
        assert np.array_equal(other.encode(new), found)
        assert other.agreement_ == encoder.agreement_
        with pytest.raises(ValueError, match="set teacher= again"):
            other.set_params(embeddings=token_table).fit(texts)
    assert clone(encoder).teacher is encoder.teacher
    assert not hasattr(encoder.set_params(teacher=None).fit(texts), "agreement_")


def test_a_teacher_that_cannot_be_learned_has_no_agreement(tickets):
    rng = np.random.default_rng(0)
    noise = TextEncoder(None, teacher=lambda texts: 9 + rng.normal(size=(len(texts), 200)))
    assert abs(noise.set_params(random_state=0).fit(tickets[0]).agreement_) < 0.1
    with pytest.raises(ValueError, match="at least 20 different texts"):
        noise.fit(tickets[0][:10] * 5)
    with pytest.raises(ValueError, match="the same vector"):
        TextEncoder(None, teacher=lambda texts: np.ones((len(texts), 3))).fit(tickets[0])
