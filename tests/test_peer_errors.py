"""Where a peer raises another type of error, its users' except clauses work too."""

import pytest

import fastmlp
from fastmlp import KeyedVectors, LogisticRegression, Word2Vec


@pytest.mark.parametrize(
    ("call", "theirs"),
    [
        (lambda _: Word2Vec([[]]), RuntimeError),
        (lambda _: Word2Vec([["a", "b"]]), RuntimeError),
        (lambda _: KeyedVectors(2).n_similarity([], []), ZeroDivisionError),
        (lambda write: KeyedVectors.load_word2vec_format(write("2 2\na 1 2\n")), EOFError),
        (lambda _: LogisticRegression(C="1").fit([[0], [1]], [0, 1]), TypeError),
    ],
)
def test_both_types_catch_it(write, call, theirs):
    with pytest.raises(theirs) as caught:
        call(write)
    assert isinstance(caught.value, ValueError)


def test_save_takes_gensims_arguments(sentences, tmp_path):
    model = Word2Vec(sentences, vector_size=4, epochs=1)
    model.save(tmp_path / "m", sep_limit=0)
    model.wv.save(tmp_path / "v", ["vectors"], pickle_protocol=4)
    assert fastmlp.load(tmp_path / "m").wv.index_to_key == fastmlp.load(tmp_path / "v").index_to_key
