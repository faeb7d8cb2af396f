"""Learning from unlabelled texts: what it gains, and that it does no harm."""

import json
import pickle
import warnings
from copy import deepcopy

import numpy as np
import pytest

import fastmlp
from fastmlp import Predictor, TextClassifier, TextRegressor
from fastmlp.cli import main
from fastmlp.training.unlabelled import _fit, _guesser
from fastmlp.training.unlabelled._verdict import Verdict
from tests.support import sentence_models

N_TOPICS, WORDS_EACH = 4, 150


def made_up_words(count, seed):
    letters = np.random.default_rng(seed).choice(list("abcdefghiklmnoprstuvw"), (count, 6))
    return ["".join(word) for word in letters]


# Each topic has so many words that a few labelled texts miss most of them.
WORDS = made_up_words(N_TOPICS * WORDS_EACH, 0)
TOPIC_OF = {word: n // WORDS_EACH for n, word in enumerate(WORDS)}


def rows(count, seed, topics=None):
    """Return texts of three words of one topic, and the topics."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.resize(topics or range(N_TOPICS), count))
    numbers = y[:, None] * WORDS_EACH + rng.integers(WORDS_EACH, size=(count, 3))
    return [" ".join(WORDS[n] for n in own) for own in numbers], y.tolist()


def teacher(texts):
    """Know each word's topic. Other words share a direction of their own."""
    topics = [[TOPIC_OF.get(word, N_TOPICS) for word in text.split()] for text in texts]
    return [np.bincount(own, minlength=N_TOPICS + 1) for own in topics] + 0.2 * noise(texts, 5)


def noise(texts, width=20):
    return np.array([np.random.default_rng(list(t.encode())).normal(size=width) for t in texts])


LABELLED, POOL, TEST = rows(80, 1), rows(1000, 2)[0], rows(600, 3)
FOREIGN = [" ".join(made_up_words(3, seed)) for seed in range(100, 400)]
QUICK = {"random_state": 0, "char_ngrams": None, "word_ngrams": (1, 1)}


def fitted(pool, labelled=LABELLED, kind=TextClassifier, validation=(), **settings):
    given = dict(zip(("X_val", "y_val"), validation, strict=False))
    return kind(**QUICK | settings).fit(*labelled, unlabeled=pool, **given)


@pytest.fixture(scope="module")
def alone():
    return fitted(None)


@pytest.fixture(scope="module")
def taught():
    return fitted(iter(POOL), teacher=lambda texts: teacher(texts))


def test_a_teacher_gives_the_model_words_that_no_label_has(alone, taught):
    assert alone.score(*TEST) < 0.85 < 0.97 < taught.score(*TEST)
    facts = taught.unlabeled_
    assert (facts["texts"], facts["rows"], facts["metric"]) == (1000, 80, "accuracy")
    assert facts["learned"] > 900
    assert facts["labels_alone"] < 0.85 < facts["with_guesses"]
    assert not hasattr(alone, "unlabeled_")


def test_our_own_vectors_help_without_a_teacher(alone):
    model = fitted(POOL)
    assert (accuracy := model.score(*TEST)) > alone.score(*TEST) + 0.1
    assert model.predict_proba(TEST[0]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_the_model_needs_no_teacher_afterwards(taught, tmp_path):
    taught.save(path := tmp_path / "m")
    expected = taught.predict_proba(TEST[0])
    for other in (fastmlp.load(path), Predictor.load(path), pickle.loads(pickle.dumps(taught))):
        assert np.array_equal(other.predict_proba(TEST[0]), expected)
    assert deepcopy(taught).teacher is taught.teacher
    loaded = fastmlp.load(path)
    assert loaded.unlabeled_ == taught.unlabeled_
    assert loaded.partial_fit(*rows(8, 4)).compress(0.03).score(*TEST) > 0.9
    with pytest.raises(ValueError, match="set teacher= again"):
        loaded.fit(*LABELLED, unlabeled=POOL)


def test_a_seed_repeats_the_result(taught):
    again = fitted(POOL, teacher=teacher)
    assert np.array_equal(again.predict_proba(TEST[0]), taught.predict_proba(TEST[0]))


def test_numbers_two_classes_and_several_labels_gain_too():
    forms = (
        (TextRegressor, lambda topic: [1e6 * topic, topic % 2]),
        (TextClassifier, lambda topic: topic < 2),
        (TextClassifier, lambda topic: [f"only {topic}", f"half {topic // 2}"]),
    )
    for kind, answer in forms:
        labelled, test = ((texts, list(map(answer, y))) for texts, y in (LABELLED, TEST))
        with_pool = fitted(POOL, labelled, kind, teacher=teacher).score(*test)
        assert with_pool > max(0.9, fitted(None, labelled, kind).score(*test) + 0.05)


def test_soft_labels_and_weights_are_kept():
    soft = 0.8 * np.eye(N_TOPICS)[LABELLED[1]] + 0.05
    weights = np.where(np.arange(80) < 70, 1e-3, 0)
    soft[70:] = soft[70:, ::-1]
    model = TextClassifier(teacher=teacher, **QUICK)
    assert model.fit(LABELLED[0], soft, weights, unlabeled=POOL).score(*TEST) > 0.95


def test_a_large_pool_is_guessed_in_blocks(monkeypatch):
    sizes, graph = [], _guesser.neighbour_graph
    monkeypatch.setattr(_guesser, "_BLOCK_TEXTS", 300)
    monkeypatch.setattr(_guesser, "_LEAST_BLOCK", 300)
    monkeypatch.setattr(
        _guesser, "neighbour_graph", lambda units, n: sizes.append(len(units)) or graph(units, n)
    )
    model = fitted(POOL, teacher=teacher, n_jobs=2)
    assert sizes == [80 + 250] * 4
    assert model.unlabeled_["learned"] > 900
    assert model.score(*TEST) > 0.97


def test_many_labelled_rows_are_judged_on_one_fold(monkeypatch):
    monkeypatch.setattr(_fit, "_ROWS_FOR_ONE_FOLD", 100)
    monkeypatch.setattr(_fit, "_MOST_KNOWN", 50)
    model = fitted(POOL, rows(150, 5), teacher=teacher)
    assert model.unlabeled_["rows"] == 30
    assert model.score(*TEST) > 0.97


@pytest.mark.parametrize(
    ("pool", "reason"),
    [
        ([], "only 0 of them"),
        ([""] * 50 + POOL[:5] * 100, "only 5 of them"),
        (LABELLED[0] * 2, "only 0 of them"),
        (FOREIGN, "hardly any of them is like"),
    ],
)
def test_a_pool_of_no_use_leaves_the_model_of_the_labels(alone, pool, reason):
    with pytest.warns(UserWarning, match=f"not learned, since {reason}"):
        model = fitted(pool, teacher=teacher)
    assert model.unlabeled_["learned"] == 0
    assert np.array_equal(model.predict_proba(TEST[0]), alone.predict_proba(TEST[0]))


def test_too_few_labels_to_check_guesses_on_are_kept_alone():
    with pytest.warns(UserWarning, match="only 0 labelled texts can be held out"):
        assert fitted(POOL, rows(4, 1), teacher=teacher).unlabeled_["learned"] == 0


@pytest.mark.parametrize(
    ("pool", "helper"),
    [
        (rows(1000, 6, [0] * 19 + [1])[0] + FOREIGN, teacher),
        (rows(1000, 6, [0])[0], None),
        (POOL, noise),
        (POOL, lambda texts: np.zeros((len(texts), 3))),
        (POOL[:30], teacher),
    ],
)
def test_a_bad_pool_or_teacher_does_no_harm(alone, pool, helper):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the unlabelled texts were not learned")
        model = fitted(pool, teacher=helper)
    assert model.score(*TEST) > alone.score(*TEST) - 0.03


def test_guesses_that_do_harm_are_dropped(alone, monkeypatch):
    compact = _guesser.compact
    monkeypatch.setattr(_guesser, "compact", lambda head, found: compact(head, found[:, ::-1]))
    with pytest.warns(UserWarning, match="did not help: on 80 labelled texts"):
        model = fitted(POOL, teacher=teacher)
    assert model.unlabeled_["with_guesses"] < model.unlabeled_["labels_alone"]
    assert np.array_equal(model.predict_proba(TEST[0]), alone.predict_proba(TEST[0]))


@pytest.mark.filterwarnings("ignore:the model (is|may be) no better", "ignore:the unlabelled")
def test_no_answer_reaches_the_student_that_it_judges():
    # The answers are random. The teacher ties each labelled text to pool texts by its first word.
    words, y = made_up_words(2000, 8), np.random.default_rng(0).permutation(LABELLED[1])
    texts = [f"{words[n % 80]} {words[80 + 2 * n]} {words[81 + 2 * n]}" for n in range(720)]
    model = fitted(texts[80:], (texts[:80], y), teacher=lambda some: noise([t[:6] for t in some]))
    assert model.unlabeled_["with_guesses"] < 0.45


@pytest.mark.filterwarnings("ignore:the model (is|may be) no better", "ignore:the unlabelled")
def test_near_copies_of_the_labelled_texts_do_not_make_the_model_sure():
    texts, y = LABELLED[0], np.random.default_rng(0).permutation(LABELLED[1])
    twins = [f"{text}{'!' * n}" for text in texts for n in range(8)]
    model = fitted(twins, (texts, y), teacher=lambda ts: noise([t.rstrip("!") for t in ts]))
    assert model.predict_proba(TEST[0]).max(axis=1).mean() < 0.45


def test_given_validation_rows_judge_and_are_never_learned():
    texts, y = rows(60, 7)
    texts = [f"{text} zzz" for text in texts]
    model = fitted(POOL + texts, validation=(texts, y), teacher=teacher)
    assert model.unlabeled_["rows"] == 60
    assert model.score(*TEST) > 0.97
    assert np.array_equal(*model.predict_proba(["zzz", ""]))


def test_mistakes_are_named():
    for call in ("fit", "partial_fit"):
        with pytest.raises(ValueError, match="give those in unlabeled="):
            getattr(TextClassifier(teacher=teacher), call)(*LABELLED)
    with pytest.raises(TypeError, match="unlabeled must be a list"):
        fitted("pool.txt")
    with pytest.raises(ValueError, match="row 1 of unlabeled is None"):
        fitted(["a", None])


@pytest.fixture
def files(tmp_path):
    lines = (f"{text};t{topic}\n" for text, topic in zip(*rows(100, 1), strict=True))
    (tmp_path / "few.csv").write_text("words;label\n" + "".join(lines))
    (tmp_path / "a.txt").write_text("\n".join(POOL[:500]))
    table = (json.dumps({"id": "some other words here", "words": text}) for text in POOL[500:])
    (tmp_path / "b.jsonl").write_text("\n".join(table))
    return tmp_path / "few.csv", [tmp_path / "a.txt", tmp_path / "b.jsonl"]


def test_files_are_read_as_lines_and_as_tables(files):
    model = TextClassifier(teacher=teacher, **QUICK)
    (empty := files[0].with_name("empty.txt")).touch()
    model.fit_file(iter([files[0]]), delimiter=";", unlabeled=[*files[1], empty])
    assert model.unlabeled_["texts"] == 1000
    assert model.unlabeled_["learned"] > 900


def test_the_report_has_the_score_with_and_without(files, tmp_path):
    model, report = fastmlp.train(
        files[0], tmp_path / "m", unlabeled=files[1], teacher=teacher, workers=1, **QUICK
    )
    plain = fastmlp.train(files[0], workers=1, **QUICK)[1]
    assert report.labels_alone_scores == plain.scores
    assert report.accuracy > plain.accuracy
    assert report.unlabeled == model.unlabeled_ == fastmlp.load(tmp_path / "m").unlabeled_
    assert "fastmlp, labels alone" in str(report)
    assert " unlabelled texts." in report.to_html()
    with pytest.raises(ValueError, match=r"a\.txt"):
        fastmlp.train(files[0], files[1][0], unlabeled=files[1])


def test_texts_to_test_on_are_not_learned(files, tmp_path):
    lines = (f"__label__t{topic} {text}" for text, topic in zip(*rows(1000, 2), strict=True))
    (test := tmp_path / "test.txt").write_text("\n".join(lines))
    with pytest.warns(UserWarning, match="only 0 of them"):
        fastmlp.train(files[0], test=test, unlabeled=files[1], **QUICK)


def test_the_commands_take_a_teacher(tickets, token_table, tmp_path, capsys):
    folder, (texts, y) = sentence_models.make(tmp_path / "teacher"), tickets
    lines = (f"__label__{label} {text}" for text, label in zip(texts[:60], y, strict=False))
    (few := tmp_path / "few.txt").write_text("\n".join(lines))
    (pool := tmp_path / "pool.txt").write_text("\n".join(texts[60:]))
    flags = ["--teacher", folder, "--workers", "1", "--json", "-o"]
    main(["train", str(few), "--unlabeled", str(pool), *flags, str(tmp_path / "m")])
    assert json.loads(capsys.readouterr().out)["unlabeled"]["texts"] == 340
    assert fastmlp.load(tmp_path / "m").teacher == folder
    main(["encode", token_table, str(pool), *flags, str(tmp_path / "v.npy")])
    assert json.loads(capsys.readouterr().out)["agreement"] > 0.9
    assert np.load(tmp_path / "v.npy").shape == (340, 13)


def test_the_check_on_soft_labels_is_not_called_accuracy():
    soft = 0.1 + 0.6 * np.eye(N_TOPICS)[LABELLED[1]]
    facts = fitted(POOL[:300], (LABELLED[0], soft), teacher=teacher).unlabeled_
    assert facts["metric"] == "expected accuracy"
    assert facts["with_guesses"] < 0.71


def test_guesses_that_score_no_less_are_dropped_with_the_true_reason():
    assert Verdict(False, "accuracy", 0.9, 0.8, 80).reason().endswith("the loss was no lower")
    assert Verdict(False, "accuracy", 0.8, 0.9, 80).reason().endswith("0.900 without")
