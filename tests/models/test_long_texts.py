"""A tagger on texts and sentences that are too long to take at once."""

import tracemalloc
from itertools import chain

import numpy as np
import pytest

from fastmlp import WindowTagger
from fastmlp.inference import _tag_predictor
from fastmlp.io._annotations import tokenizer as _raw_text


def small(**options):
    return WindowTagger(
        hidden_layer_sizes=(24,), vector_size=8, max_iter=8, random_state=0, **options
    )


@pytest.mark.parametrize("options", [{}, {"crf": False}, {"window": 0}, {"window": 4}], ids=str)
@pytest.mark.parametrize("scheme", ["IOB2", "plain"])
def test_a_sentence_in_parts_gets_the_answers_of_the_whole(tagged, monkeypatch, options, scheme):
    tags = tagged[1] if scheme == "IOB2" else [[tag[-1] for tag in own] for own in tagged[1]]
    model = small(**options).fit(tagged[0], tags)
    long = [token.replace(".", ",") for token in chain(*tagged[0])]
    sentences = [tagged[0][0], long[:600], [], long[:201], tagged[0][1]]
    text = " ".join(long)

    def answers():
        spans = model.extract(text), model.extract(text, min_confidence=0.9)
        return model.predict(sentences), spans, np.vstack(model.predict_proba(sentences))

    whole = answers()
    monkeypatch.setattr(_tag_predictor, "_LONGEST_SENTENCE", 200)
    parts = answers()
    assert len(whole[1][0]) > 300
    assert parts[:2] == whole[:2]
    np.testing.assert_allclose(parts[2], whole[2], atol=0.02)


def test_a_bad_token_after_a_long_sentence_is_placed(tagged, monkeypatch):
    monkeypatch.setattr(_tag_predictor, "_LONGEST_SENTENCE", 100)
    with pytest.raises(ValueError, match="sentence 2 has the token None"):
        small().fit(*tagged).predict([["a"], ["we"] * 450, [None]])


@pytest.mark.parametrize("unit", ["we met , ", "we,met,"])
def test_memory_does_not_grow_with_a_text_that_has_no_full_stop(tagged, monkeypatch, unit):
    monkeypatch.setattr(_tag_predictor, "_LONGEST_SENTENCE", 500)
    monkeypatch.setattr(_raw_text, "_LONGEST_RUN", 500)
    monkeypatch.setattr(_raw_text, "_patterns", _raw_text.cache(_raw_text._patterns.__wrapped__))
    model = small().fit(*tagged)
    model.extract(unit)

    def peak(text):
        tracemalloc.start()
        try:
            model.extract(text, min_confidence=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(unit * 5000) < 1.5 * peak(unit * 500)
