import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import accuracy_score, f1_score, precision_score, recall_score
from seqeval.metrics.sequence_labeling import get_entities

import fastmlp
from fastmlp import WindowTagger, Word2Vec
from fastmlp._native.network import Examples, decode_spans
from fastmlp._native.tokens import FIXED
from fastmlp.evaluation._meter import tagging_scores
from fastmlp.features._windows import PADDING, UNKNOWN, keys_of, windows
from fastmlp.inference import _tag_predictor
from fastmlp.inference._spans import SpanScheme, spans_of
from fastmlp.io._annotations.tag_names import Notation
from fastmlp.io._annotations.tokenizer import Tokenizer
from fastmlp.network._batches import Cutting
from fastmlp.training.tagger._training import WordDropout


def small(**options):
    return WindowTagger(
        **{
            "hidden_layer_sizes": (24,),
            "vector_size": 8,
            "max_iter": 8,
            "random_state": 0,
            **options,
        }
    )


def weights(model):
    return model._predictor.network.parameters


@pytest.fixture(scope="module")
def model(tagged):
    return small().fit(
        tagged[0][:250], tagged[1][:250], X_val=tagged[0][250:], y_val=tagged[1][250:]
    )


def test_it_tags_names_that_it_has_never_seen(model, tagged):
    assert model.score(tagged[0][250:], tagged[1][250:]) > 0.95
    assert model.validation_loss_curve_[-1] < model.validation_loss_curve_[0] / 2
    assert model.predict([[], ["we"], []]) == [[], ["O"], []]
    assert model.predict([]) == []


def test_padding_and_unknown_vectors_are_trained(model, tagged):
    still = small(learning_rate_init=1e-20).fit(tagged[0][:250], tagged[1][:250])
    moved = np.abs(weights(model)["words"] - weights(still)["words"])
    assert moved[[PADDING, UNKNOWN]].max(axis=1).min() > 0.05


@pytest.mark.parametrize(
    "options",
    [{"window": 0}, {"hidden_layer_sizes": ()}, {"hidden_layer_sizes": (5, 3), "window": 3}],
    ids=str,
)
def test_the_quick_scores_are_the_networks(tagged, options, monkeypatch):
    vectors = Word2Vec(tagged[0], vector_size=5, min_count=1, workers=1).wv
    model = small(max_iter=1, embeddings=vectors, crf=False, **options).fit(*tagged)
    predictor = model._predictor
    examples = Examples(sum(map(len, tagged[0])), None, predictor.featurizer.entries(tagged[0]))
    expected = predictor.network.forward(examples)[0]
    monkeypatch.setattr(_tag_predictor, "_TOKENS_AT_ONCE", 100)
    found = np.vstack([part.scores for part in predictor.decodings(tagged[0], 1)])
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("frozen", [False, True])
def test_pretrained_vectors_tell_unseen_words_apart(sentences, frozen):
    names = {
        f"{t}{n}": "".join(np.random.default_rng([ord(t), n]).choice(list("klmnopqrs"), 7))
        for t in "abcd"
        for n in range(25)
    }
    vectors = Word2Vec(
        [[names[w] for w in s] for s in sentences], vector_size=12, sg=1, sample=0, workers=1
    ).wv
    seen, unseen = (
        [[names[f"{t}{n}"]] for t in "abcd" for n in part] for part in (range(15), range(15, 25))
    )
    model = small(embeddings=vectors, freeze_embeddings=frozen, max_iter=60)
    model.fit(seen, tags := [[t] for t in "abcd" for _ in range(15)])
    assert model.score(unseen, [[t] for t in "abcd" for _ in range(10)]) > 0.9
    tuned = weights(model)["vectors"]
    first = weights(model.set_params(learning_rate_init=1e-20).fit(seen, tags))["vectors"]
    assert np.array_equal(tuned, first) == frozen


def test_word_dropout_leaves_the_examples_that_it_has_given(model, tagged):
    entries, lengths = model._predictor.featurizer.entries(tagged[0]), list(map(len, tagged[0]))
    words, rng = entries[0][1].copy(), np.random.default_rng(0)
    batches = WordDropout(Examples(sum(lengths), None, entries), np.array(lengths), 2)

    def words_of_an_epoch():
        piece = next(iter(batches.epoch(rng, Cutting(model._predictor.network.design, 8, 1))))
        return piece.load().examples.entries[0][1]

    first = words_of_an_epoch()
    kept, second = first.copy(), words_of_an_epoch()
    assert np.array_equal(first, kept)
    assert np.array_equal(entries[0][1], words)
    assert set(first[first != words]) == {UNKNOWN}
    assert (first != second).any()


def test_windows_stop_at_the_sentence():
    assert windows(np.array([2, 0, 1]), 1).tolist() == [[-1, 0, 1], [0, 1, -1], [-1, 2, -1]]


def test_what_tokens_share():
    def shared(a, b):
        return np.flatnonzero(np.equal(*keys_of([a, b]))).tolist()

    assert shared("Walking", "talking") == [6, 7, 8, 9]
    assert shared("Walking", "Walked") == [2, 3, 4, 5]
    assert shared("1984", "2031") == [0, *range(2, 10)]
    assert shared("Résumé", "Re\u0301sume\u0301") == list(range(10))


def is_valid(states):
    open_type = None
    for state in states:
        kind, role = divmod(state - 1, 4) if state else (None, 3)
        if (role in (1, 2)) != (open_type is not None) or open_type not in (None, kind):
            return False
        open_type = kind if role in (0, 1) else None
    return open_type is None


@given(st.lists(st.integers(0, 4), max_size=3), st.integers(0, 999))
def test_viterbi_finds_the_best_valid_sequence(lengths, seed):
    scores = np.random.default_rng(seed).normal(size=(sum(lengths), 9)).astype(np.float32)
    found = decode_spans(scores.copy(), np.array(lengths, np.int64))
    for end, n in zip(np.cumsum(lengths, dtype=int), lengths, strict=True):
        own, valid = scores[end - n : end], filter(is_valid, product(range(9), repeat=n))
        assert tuple(found[end - n : end]) == max(valid, key=lambda path: own[range(n), path].sum())


def test_viterbi_survives_scores_that_are_not_numbers():
    assert is_valid(decode_spans(np.full((5, 9), np.nan, np.float32), np.array([5])))
    with pytest.raises(ValueError, match="do not fit"):
        decode_spans(np.zeros((5, 9), np.float32), np.array([3, 3]))


TAGS = st.sampled_from(["O", "O", *(f"{p}-{t}" for p in "BIES" for t in ("X", "a-b"))])


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=5))
def test_spans_and_scores_agree_with_seqeval(pairs):
    truth, found = ([[pair[n] for pair in own] for own in pairs] for n in (0, 1))
    assert [(k, a, b - 1) for k, a, b in next(spans_of(truth))] == get_entities(truth[0])
    expected = [f(truth, found, zero_division=0) for f in (precision_score, recall_score, f1_score)]
    assert list(tagging_scores(truth, found, True).values()) == pytest.approx(
        [accuracy_score(truth, found), *expected]
    )


@pytest.mark.parametrize(
    "tags",
    [
        "B-X I-X I-X B-X O B-Y B-X",
        "I-X I-X I-X B-X O I-Y I-X",
        "I-X I-X E-X E-X O E-Y E-X",
        "B-X I-X E-X S-X O S-Y S-X",
        "B_X I_X L_X U_X O U_Y U_X",
        "B I I B O B O",
    ],
)
def test_each_scheme_is_written_back_as_it_came(tags):
    rows = [tags.split()] * 2
    scheme = SpanScheme.learn(rows)
    assert Notation(rows[0]).marks_spans
    assert is_valid(states := scheme.states(rows))
    assert scheme.tags(states, np.array([7, 7])).tolist() == rows[0] * 2


def test_other_tags_mark_no_spans():
    assert not any(
        Notation(tags).marks_spans
        for tags in [{"NN", "IN", "-LRB-"}, {"S", "E"}, {0, 1}, {"B-X", "NN"}]
    )
    model = small(max_iter=60).fit([["a", "cat"], ["the", "dog"]], [[1, 2]] * 2)
    assert model.evaluate([["the", "cat"]], [[1, 99]]) == {"accuracy": 0.5}
    assert model.extract("a dog") == [("a", 1, 0, 1), ("dog", 2, 2, 5)]


def test_extract_gives_character_offsets(model):
    text = "😀 we met Nalie  Kosto, we in Mista.\n\nwe met Tomas."
    spans = model.extract(text)
    assert [(span.label, span.text) for span in spans] == [
        ("PER", "Nalie  Kosto"),
        ("LOC", "Mista"),
        ("PER", "Tomas"),
    ]
    assert all(text[span.start : span.end] == span.text for span in spans)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (set(), "( Mr | . || Lee's | ) paid | $5,000.50 | , | twice | . || Done"),
        ({"Mr.", "'s", "$"}, "( Mr. | Lee | 's | ) paid | $ | 5,000.50 | , | twice | . || Done"),
    ],
)
def test_raw_text_is_cut_as_the_data_were(words, expected):
    text = "(Mr. Lee's) paid $5,000.50,twice. Done"
    found = [
        [text[a:b] for a, b in places] for places in Tokenizer(words, FIXED, "").sentences(text)
    ]
    assert found == [part.replace("|", " ").split() for part in expected.split("||")]


@given(st.text(st.sampled_from(list("aB1 .,'\n$(猫\u0301’t")), max_size=30))
def test_every_character_but_spaces_is_in_one_token(text):
    tokens = [text[a:b] for places in Tokenizer({"'t", "a."}).sentences(text) for a, b in places]
    assert all(tokens)
    assert "".join(token for token in tokens if token != "\n") == "".join(text.split())


def test_it_saves(model, tagged, tmp_path):
    model.save(tmp_path / "m")
    for copy in (fastmlp.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert copy.predict(tagged[0]) == model.predict(tagged[0])


@pytest.mark.parametrize(
    ("sentences", "tags", "message"),
    [
        (["a b"], [["O", "O"]], "extract takes raw text"),
        ([["a"], ["b", None]], [["O"], ["O", "B-X"]], "sentence 1 has the token None"),
        ([["a", "b"]], [["O"]], "sentence 0 has 2 tokens and 1 tags"),
        ([["a"]], [], "1 sentences and 0"),
        ([[]], [[]], "no tokens"),
        ([["a", "b"]], [["O", "O"]], "needs two"),
        ([["a"], ["b"]], [["O"], [None]], "None in row 1"),
    ],
)
def test_bad_input_keeps_the_model(model, sentences, tags, message):
    with pytest.raises(ValueError, match=message):
        model.fit(sentences, tags)
    assert model.predict([["we", "met", "Nalie"]]) == [["O", "O", "B-PER"]]
