"""A tagger with the user's own features of each token."""

import json
import pickle

import numpy as np
import pytest

import fastmlp
from fastmlp import Predictor, WindowTagger
from fastmlp.features._token_features import read_features
from fastmlp.inference import _tag_predictor
from fastmlp.io import read_conll


def small(**options):
    return WindowTagger(hidden_layer_sizes=(24,), vector_size=8, random_state=0, **options)


def made_up(feature_of, n_sentences=120, seed=0):
    """Return sentences whose words say nothing. A token is a name if its features say so."""
    rng = np.random.default_rng(seed)
    marks = [(rng.random(8) < 0.3).tolist() for _ in range(n_sentences)]
    sentences = [[feature_of(f"w{'abc'[rng.integers(3)]}", m, rng) for m in own] for own in marks]
    return sentences, [["S-PER" if mark else "O" for mark in own] for own in marks]


def with_pos(word, is_name, rng):
    return {"word": word, "pos": "NNP" if is_name else str(rng.choice(["VB", "DT"]))}


@pytest.fixture(scope="module")
def tagger():
    return small(max_iter=6).fit(*made_up(with_pos))


FORMS = {
    "boolean": lambda word, mark, _: {"word": word, "listed": np.bool_(mark)},
    "key that comes and goes": lambda word, mark, _: {"token": word} | ({"x": 1} if mark else {}),
    "huge number": lambda word, mark, rng: {
        "word": word,
        "n": rng.uniform(1, 2) * 1e9 * (mark - 0.5),
    },
    "tiny number": lambda word, mark, rng: {"word": word, "n": rng.uniform(1, 2) * 1e-9 * 9**mark},
    "missing number": lambda word, mark, _: {"word": word, "n": np.nan if mark else 2.5},
    "list": lambda word, mark, _: {"word": word, "lists": ["a", "people"][: 1 + mark]},
    "set": lambda word, mark, _: {"word": word, "lists": {"a", "people" if mark else "b"}},
    "nested": lambda word, mark, _: {"word": word, "in": {"a": {"x": mark}, "b": {"x": not mark}}},
    "vector": lambda word, mark, _: {"word": word, "v": np.array([mark, 1 - mark], np.float32)},
    "no word": lambda word, mark, _: {"bias": 1.0, "word.lower()": word, "title": mark},
    "bare list": lambda word, mark, _: [f"w={word}", f"title={mark}"],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_feature_is_learned(form):
    model = small(max_iter=6).fit(*made_up(FORMS[form]))
    assert model.score(*made_up(FORMS[form], 30, seed=1)) > 0.97


def test_a_neighbours_features_are_seen():
    def shifted(seed):
        sentences, tags = made_up(with_pos, seed=seed)
        return sentences, [[*own[1:], "O"] for own in tags]

    assert small(max_iter=6).fit(*shifted(0)).score(*shifted(1)) > 0.97


def test_unseen_values_are_like_the_rare_ones_of_their_name():
    def rare(word, mark, rng):
        return {"word": word, "lemma": f"x{rng.integers(1 << 40)}" if mark else "common"}

    assert small(max_iter=6).fit(*made_up(rare)).score(*made_up(rare, 30, seed=1)) > 0.97


def test_unseen_names_and_the_order_of_keys_change_nothing(tagger):
    sentences = made_up(with_pos, 3, seed=1)[0]
    other = [
        [{"new": "x", "pos": t["pos"], "n": 4, "word": t["word"]} for t in s] for s in sentences
    ]
    np.testing.assert_array_equal(tagger.predict_proba(other), tagger.predict_proba(sentences))
    odd = [[{"word": "wa", "pos": "NEW"}, {"word": "wb", "pos": None}], []]
    assert list(map(len, tagger.predict(odd))) == [2, 0]


def test_features_are_saved_and_served(tagger, tmp_path):
    sentences = made_up(with_pos, 5, seed=1)[0]
    tagger.save(path := tmp_path / "tagger")
    for other in (fastmlp.load(path), Predictor.load(path), pickle.loads(pickle.dumps(tagger))):
        np.testing.assert_array_equal(
            other.predict_proba(sentences), tagger.predict_proba(sentences)
        )
    assert b"NNP" not in path.read_bytes()


def test_only_a_tagger_with_features_has_the_field_that_older_releases_refuse(tagger, tagged):
    assert "features" in tagger.predictor_.model.featurizer.to_plain()
    assert "features" not in small(max_iter=1).fit(*tagged).predictor_.model.featurizer.to_plain()


def test_features_follow_their_tokens_through_a_long_sentence(tagger, monkeypatch):
    sentences, tags = made_up(with_pos, 40, seed=1)
    monkeypatch.setattr(_tag_predictor, "_LONGEST_SENTENCE", 64)
    assert tagger.predict([np.concatenate(sentences)]) == [np.concatenate(tags).tolist()]


def test_validation_data_and_a_pretrained_table_go_with_features(token_table):
    X_val, y_val = made_up(with_pos, 20, seed=1)
    model = small(max_iter=4, embeddings=token_table)
    model.fit(*made_up(with_pos), X_val=X_val, y_val=y_val)
    assert max(model.validation_scores_) > 0.97


def test_equal_words_with_other_features_are_other_tokens():
    ((a, b, c),) = read_features([[{"word": "w", "pos": pos} for pos in "ABA"]])
    assert (a != b, a == c, len({a, b, c})) == (True, True, 2)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m: m.predict([["wa"]]), "trained with features of each token, and 'wa' has none"),
        (lambda m: m.extract("wa wb"), "which raw text lacks.*'pos', 'word'"),
        (lambda m: m.score(["wa wb"], [[(0, 2, "PER")]]), "trained with features"),
        (lambda m: m.predict([[{"word": "wa"}]]), "lacks 'pos'"),
        (lambda m: m.predict([[{"pos": "DT"}]]), "lacks 'word'"),
        (lambda m: m.predict([[{"word": "a", "pos": "DT"}], ["b"]]), "sentence 1: the token 'b'"),
        (lambda m: m.predict([[{"word": "a", "pos": np.inf}]]), "sentence 0: the feature 'pos' is"),
        (lambda m: m.predict([[{"word": "a", "pos": object}]]), "not a string, number"),
        (lambda m: small().fit([[{"word": "a"}, {"word": "b"}]], [["A", "B"]]), "none has a feat"),
    ],
)
def test_tokens_without_their_features_are_refused(tagger, use, message):
    with pytest.raises(ValueError, match=message):
        use(tagger)


def test_a_plain_tagger_does_not_ignore_features(tagged):
    with pytest.raises(ValueError, match="trained without any"):
        small(max_iter=1).fit(*tagged).predict([[{"word": "Ada", "pos": "NNP"}]])


def conll(seed, line="{word} {pos} {tag}\n"):
    rows = zip(*made_up(with_pos, seed=seed), strict=True)
    return "\n".join(
        "".join(line.format(**token, tag=tag) for token, tag in zip(*row, strict=True))
        for row in rows
    )


def test_read_conll_gives_the_named_columns(write):
    path = write("word pos chunk ner\nAda NNP B-NP B-PER\nwrote VBD B-VP O\n", "a.conll")
    assert read_conll(path)[0] == [["Ada", "wrote"]]
    for given, features in [
        (1, {"1": "NNP"}),
        (["pos", 2], {"pos": "NNP", "2": "B-NP"}),
        ("p=1,chunk", {"p": "NNP", "chunk": "B-NP"}),
        ({"p": "POS"}, {"p": "NNP"}),
    ]:
        assert read_conll(path, feature_columns=given)[0][0][0] == {"word": "Ada"} | features
    for given, message in [(3, "tags that"), ("ner", "tags that"), (0, "tokens"), (4, "0 to 3")]:
        with pytest.raises(ValueError, match=message):
            read_conll(path, feature_columns=given)


def test_the_commands_remember_the_feature_columns(run, write):
    write(conll(0), "train.conll"), write(conll(1), "test.conll")
    status, output, _ = run(
        "train", "train.conll", "-o", "m", "--feature-columns", "1", "--epochs", "5"
    )
    assert status == 0
    assert "features from 1" in output
    assert fastmlp.evaluate("m", "test.conll").scores["span F1"] > 0.97
    write(conll(1, "{word} x {pos} {tag}\n"), "moved.conll")
    assert fastmlp.evaluate("m", "moved.conll", feature_columns="1=2").scores["span F1"] > 0.97

    write(conll(1, "{word} {pos}\n"), "new.conll")
    expected = conll(1, "{word}\t{tag}\n").split("\n")
    assert run("predict", "m", "new.conll")[1].split("\n")[:-1] == expected
    run("predict", "m", "moved.conll", "--feature-columns", "1=2", "-o", "out.jsonl")
    with open("out.jsonl") as file:
        assert [json.loads(line)["tags"] for line in file] == made_up(with_pos, seed=1)[1]

    write(conll(1, "{word} {tag}\n"), "bare.conll"), write("wa wb\n", "raw.txt")
    assert "holds the tags" in run("evaluate", "m", "bare.conll")[2]
    assert "raw text lacks" in run("predict", "m", "raw.txt")[2]


def test_a_feature_that_is_the_tag_is_refused():
    sentence = [{"word": "Ada", "ner": "B-PER"}, {"word": "wrote", "ner": "O"}]
    with pytest.raises(ValueError, match="the feature 'ner' is each token's tag"):
        small().fit([sentence] * 2, [["B-PER", "O"]] * 2)
    # Another tagger's answers are right only mostly, and make a good feature.
    small().fit([sentence] * 2, [["B-PER", "O"], ["O", "O"]])


def test_one_sentence_of_dicts_is_not_tagged_by_its_keys():
    tagger = small().fit([["Ada", "wrote"]], [["B-PER", "O"]])
    with pytest.raises(ValueError, match=r"row 0 of sentences is .* not a list"):
        tagger.predict([{"word": "Ada", "pos": "NNP"}])


def test_a_tables_options_on_a_conll_file_point_to_feature_columns(tmp_path):
    (path := tmp_path / "a.conll").write_text("Ada NNP B-PER\nwrote VBD O\n\n")
    with pytest.raises(ValueError, match="a tagger takes feature_columns="):
        fastmlp.train(path, categorical=1)
