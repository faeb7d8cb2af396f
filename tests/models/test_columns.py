"""Text models with numeric and categorical columns beside their text."""

import json
import pickle
import subprocess
import sys
from copy import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import fastmlp
from fastmlp import Predictor, TextClassifier, TextRegressor, fasttext
from tests.support.made_up_tickets import made_up_tickets

FRAME, PRIORITY, HOURS = made_up_tickets(1500)
NEW, NEW_PRIORITY, NEW_HOURS = made_up_tickets(300, seed=1, noise=0)
NAMED = {"numeric": ["amount", "balance", "days"], "categorical": ["plan", "is_repeat", "region"]}


def quick(kind=TextClassifier, **options):
    return kind(**{"char_ngrams": None, "max_iter": 4, "random_state": 0} | options)


@pytest.fixture(scope="module")
def model():
    return quick().fit(FRAME, PRIORITY)


def test_answers_that_need_the_text_and_the_columns_are_learned(model):
    assert model.origin_ == {"text": ["text"]} | NAMED
    assert model.score(NEW, NEW_PRIORITY) > 0.8
    assert quick(TextRegressor).fit(FRAME, HOURS).score(NEW, NEW_HOURS) > 0.8


def test_a_column_that_says_nothing_is_small_and_not_crossed(model):
    columns = model.predictor_.model.featurizer.columns
    assert columns.crossed.any(axis=1).tolist() == [True] * 5 + [False]
    assert columns.scales[5, 0] < columns.scales[3, 0] / 3


RNG = np.random.default_rng(0)
SIGNS = RNG.random(400) < 0.5
ODD_COLUMNS = {
    "skewed": np.exp(RNG.uniform(0, 40, 400) + 40 * SIGNS),
    "negative": -RNG.uniform(1, 2, 400) - SIGNS,
    "tiny steps": 1e9 + SIGNS * 1e-3,
    "outliers": np.where(RNG.random(400) < 0.03, np.where(SIGNS, np.inf, -1.7e308), SIGNS),
    "mostly zero": SIGNS * RNG.lognormal(0, 3, 400),
    "missing": np.where(SIGNS, np.nan, RNG.normal(size=400)),
    "nullable": pd.array([None if sign else 3 for sign in SIGNS], "Int64"),
    "decimals": [Decimal(int(sign)) / 3 for sign in SIGNS],
    "booleans with gaps": [True if sign else None for sign in SIGNS],
    "whole categories": pd.Categorical(2 * RNG.integers(5, size=400) + SIGNS),
}


@pytest.mark.parametrize("kind", ODD_COLUMNS)
def test_odd_columns_are_learned(kind):
    frame = FRAME[["text"]][:400].assign(x=ODD_COLUMNS[kind], constant=7, empty=np.nan)
    assert quick().fit(frame[:300], SIGNS[:300]).score(frame[300:], SIGNS[300:]) > 0.93


@pytest.mark.parametrize("options", [{"features": "embeddings"}, {"word_ngrams": None}, {}])
def test_other_kinds_of_terms_go_with_columns(options, token_table):
    options = {"char_ngrams": "auto", "max_iter": 10} | (options or {"embeddings": token_table})
    frame = FRAME[["text"]][:400].assign(x=SIGNS + RNG.random(400))
    assert quick(**options).fit(frame[:300], SIGNS[:300]).score(frame[300:], SIGNS[300:]) > 0.9


def test_few_texts_that_recur_are_validated_as_rows():
    frame = pd.DataFrame({"text": RNG.choice(["up", "down"], 400), "x": SIGNS + RNG.random(400)})
    y = SIGNS ^ (frame.text == "up")
    fitted = quick().fit(frame[:300], y[:300])
    assert fitted.validation_loss_curve_
    assert fitted.score(frame[300:], y[300:]) > 0.9


def test_a_huge_text_is_cut_and_keeps_its_cells():
    frame = FRAME[["text"]][:400].assign(x=SIGNS + 0.5)
    frame.loc[0, "text"] = "word " * 10_000
    assert quick().fit(frame, SIGNS).score(frame, SIGNS) == 1


def test_columns_are_found_by_name_in_any_kind_of_rows(model):
    expected, dicts = model.predict_proba(NEW), NEW.to_dict("records")
    others = [NEW[NEW.columns[::-1]].assign(id=1, note="x"), NEW.rename(columns=str.upper)]
    others += [NEW.astype({"plan": str, "is_repeat": int}), dicts, iter(dicts)]
    for rows in [*others, {name: NEW[name].to_numpy() for name in NEW}]:
        np.testing.assert_array_equal(model.predict_proba(rows), expected)
    for row in (dicts[0], NEW.iloc[0]):
        np.testing.assert_allclose(model.predict_proba(row), expected[:1], rtol=1e-5)
    assert len(model.predict(NEW[:0])) == len(model.predict([])) == 0


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_give_the_same_model(model, library):
    module = pytest.importorskip(library)
    convert = module.from_pandas if library == "polars" else module.Table.from_pandas
    other = quick().fit(convert(FRAME), PRIORITY)
    np.testing.assert_array_equal(other.predict_proba(convert(NEW)), model.predict_proba(NEW))


def test_new_categories_and_gaps_leave_the_rest_to_decide(model):
    is_refund = NEW.text.str.contains("refund|invoice|billing")
    odd = NEW.assign(plan="new", region=None, balance=None, is_repeat=None)[is_refund]
    assert model.score(odd, NEW_PRIORITY[is_refund]) > 0.75


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_a_column_that_is_empty_in_training_is_left_out(missing):
    model = quick().fit(FRAME[:300].assign(later=missing), PRIORITY[:300])
    assert model.origin_ == {"text": ["text"]} | NAMED
    for value in (3.5, "words"):
        assert (model.predict_proba(NEW.assign(later=value)) == model.predict_proba(NEW)).all()


def test_explain_lists_the_columns_among_the_words(model):
    row = NEW.iloc[0].to_dict() | {"text": "refund invoice", "amount": 900, "plan": "team"}
    effects = dict(model.explain(row, "urgent"))
    assert max(effects, key=effects.get) == "[amount]"
    assert "refund" in effects
    assert model.explain(pd.DataFrame([row]), "urgent") == list(effects.items())


def test_a_saved_model_is_served_without_other_libraries(model, tmp_path):
    model.save(path := tmp_path / "model")
    copies = fastmlp.load(path), Predictor.load(path, "r"), pickle.loads(pickle.dumps(model))
    for other in (*copies, pickle.loads(pickle.dumps(model.predictor_))):
        np.testing.assert_array_equal(other.predict_proba(NEW), model.predict_proba(NEW))
    assert b"enterprise" not in path.read_bytes()
    code = (
        "import json, sys, fastmlp;"
        "print(*fastmlp.Predictor.load(sys.argv[1]).predict(json.loads(sys.argv[2])),"
        "*{'sklearn', 'scipy', 'pandas'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path, NEW.iloc[0].to_json()])
    assert printed.decode().split() == model.predict(NEW[:1]).tolist()


def test_only_a_model_with_columns_has_the_field_that_older_releases_refuse(model, tickets):
    assert "columns" in model.predictor_.model.featurizer.to_plain()
    assert "columns" not in quick().fit(*tickets).predictor_.model.featurizer.to_plain()


def test_a_compressed_model_keeps_its_columns(model):
    smaller = copy(model).compress(0.04)
    assert smaller.n_terms_ < model.n_terms_ / 2
    assert smaller.score(NEW, NEW_PRIORITY) > model.score(NEW, NEW_PRIORITY) - 0.05


def test_partial_fit_learns_a_new_category_and_keeps_the_old(model):
    more = copy(model).partial_fit(FRAME[:200].assign(plan="vip"), ["urgent"] * 200)
    assert (more.predict(NEW.assign(plan="vip")) == "urgent").mean() > 0.85
    assert more.score(NEW, NEW_PRIORITY) > model.score(NEW, NEW_PRIORITY) - 0.07


def test_validation_rows_are_found_by_name():
    held = {"X_val": NEW[NEW.columns[::-1]], "y_val": NEW_PRIORITY}
    assert quick().fit(FRAME, PRIORITY, **held).score(NEW, NEW_PRIORITY) > 0.8
    with pytest.raises(ValueError, match="row 0 of X_val is only"):
        quick().fit(FRAME, PRIORITY, X_val=NEW.text, y_val=NEW_PRIORITY)


@pytest.mark.filterwarnings("ignore:the unlabelled texts were not learned")
def test_unlabelled_rows_need_the_columns_too(tmp_path):
    FRAME[:200].assign(label=PRIORITY[:200]).to_csv(labelled := tmp_path / "labelled.csv")
    NEW.to_csv(pool := tmp_path / "pool.csv")
    fitted = quick().fit_file(labelled, unlabeled=pool, **NAMED)
    assert fitted.unlabeled_["texts"] == len(NEW)
    with pytest.raises(ValueError, match="row 0 of unlabeled is only"):
        quick().fit(FRAME, PRIORITY, unlabeled=NEW.text)


def test_texts_that_are_stored_as_categories_stay_texts(tickets):
    frame = pd.DataFrame({"text": pd.Categorical(tickets[0]), "n": 0.5})
    assert quick().fit(frame, tickets[1]).origin_ == {"text": ["text"], "numeric": ["n"]}


@pytest.mark.parametrize(
    ("frame", "y", "message"),
    [
        (FRAME.assign(row=range(1500)).sample(frac=0.8, random_state=0), PRIORITY[:1200], "an id"),
        (FRAME.assign(row=range(0, 15_000, 10)), PRIORITY, "'row' looks like an id"),
        (FRAME.assign(customerID=7), PRIORITY, "'customerID' looks like an id"),
        (FRAME.assign(p=pd.Categorical(PRIORITY)), PRIORITY, "the column 'p' of texts is y"),
        (FRAME.assign(label=pd.Categorical(PRIORITY).codes), PRIORITY, "'label' .* other names"),
        (
            FRAME.assign(rank=pd.Categorical(PRIORITY)),
            pd.Series(pd.Categorical(PRIORITY).codes, name="Rank code"),
            "'rank' of texts is y under other names",
        ),
        (FRAME.assign(h=HOURS), HOURS, "the column 'h' of texts is y"),
        (FRAME.assign(h=HOURS), np.column_stack([-HOURS, HOURS]), "the column 'h' of texts is y"),
        (FRAME.assign(day=pd.Timestamp(0)), PRIORITY, "'day' has Timestamp.*an age in days"),
        (FRAME.assign(x=[1.5, "n/a"] * 750), PRIORITY, "row 1: 'x' is 'n/a', not a number"),
        (FRAME[["amount"]], PRIORITY, "none of the columns"),
    ],
)
def test_doubtful_columns_are_refused(frame, y, message):
    with pytest.raises(ValueError, match=message):
        quick(TextRegressor if y.dtype == float else TextClassifier).fit(frame, y)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a text"], "trained on the columns .*'amount'.*give a data frame"),
        (NEW.text, "give a data frame"),
        ("a text", "give a data frame"),
        (NEW.drop(columns="days"), "no column called 'days'"),
        ({"text": "a"}, "no column called 'amount'"),
        (NEW.assign(amount="12"), "row 0: 'amount' is '12', not a number"),
        (NEW.assign(text=1), "row 0: 'text' is 1, not text"),
        (NEW.iloc[0].to_dict() | {"plan": ["a"]}, "not one category"),
    ],
)
def test_rows_without_their_columns_are_refused(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.predict(rows)


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "b.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", na_rep="NA"),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_what_a_frame_does(model, name, tmp_path):
    if name == "a.parquet":
        pytest.importorskip("pyarrow")
    WRITERS[name](FRAME.assign(label=PRIORITY), path := tmp_path / name)
    from_file = quick().fit_file(path, **NAMED)
    np.testing.assert_array_equal(from_file.predict_proba(NEW), model.predict_proba(NEW))

    WRITERS[name](NEW[NEW.columns[::-1]].assign(label=NEW_PRIORITY), path)
    scores = fastmlp.evaluate(model, path).scores
    assert scores["accuracy"] == pytest.approx(model.score(NEW, NEW_PRIORITY))
    expected = model.predict_proba(NEW).max(axis=1)
    fastmlp.predict_files(model, path, tmp_path / "out.jsonl", prefix="p_")
    np.testing.assert_allclose(
        pd.read_json(tmp_path / "out.jsonl", lines=True).p_confidence, expected
    )
    fastmlp.predict_files(model, path, f"{tmp_path}/out/", prefix="p_")
    if name == "a.jsonl":
        copied = pd.read_json(tmp_path / "out" / name, lines=True)
        np.testing.assert_allclose(copied.p_confidence, expected)


def test_the_commands_learn_only_the_named_columns(run):
    FRAME.assign(priority=PRIORITY).to_csv("train.csv", index_label="id")
    NEW.to_csv("new.csv", index=False)
    options = ["--char-ngrams", 0, 0, "--epochs", 4, "--workers", 1]
    options += [
        "--numeric",
        "amount,balance",
        "--numeric",
        "days",
        "--categorical",
        "plan,is_repeat",
    ]
    status, output, _ = run("train", "train.csv", "-o", "m", "--label", "priority", *options)
    assert status == 0
    assert "numbers from 'amount', 'balance', 'days', categories from 'plan'" in output
    assert fastmlp.load("m").origin_["categorical"] == ["plan", "is_repeat"]
    lines = run("predict", "m", "new.csv", "--json")[1].splitlines()
    assert np.mean([json.loads(line)["label"] for line in lines] == NEW_PRIORITY) > 0.8
    NEW[:3].to_csv("few.csv", index=False)
    assert "[amount](" in run("predict", "m", "few.csv", "--explain")[1]


def test_files_that_lack_the_columns_or_spoil_them_are_refused(model, write, tmp_path):
    lines = NEW[:3].assign(amount=["1", "lots", "3"]).to_csv(index=False)
    with pytest.raises(ValueError, match="line 3: 'amount' is 'lots', not a number"):
        fastmlp.predict_files(model, write(lines), tmp_path / "out.csv")
    result = fastmlp.predict_files(model, write(lines), tmp_path / "out.csv", skip_bad_rows=True)
    assert (result["rows"], result["bad_rows"]) == (2, 1)
    lacking = {"text,amount\na b,1\n": "no column called 'balance'", "a b\n": "not read as a table"}
    for content, message in lacking.items():
        with pytest.raises(ValueError, match=message):
            fastmlp.predict_files(model, write(content, "new.txt"), tmp_path / "out.csv")
    table = write("text,n,label\na b,1,x\nc d,2,y\n")
    for options in (
        {"label": "label", "categorical": "label"},
        {"numeric": "n", "categorical": "n"},
    ):
        with pytest.raises(ValueError, match="given for two purposes"):
            quick().fit_file(table, **options)
    with pytest.raises(ValueError, match="no columns to choose"):
        quick().fit_file(write("__label__a b\n", "lines.txt"), numeric="n")


def test_fit_file_finds_the_text_of_a_validation_frame_by_name(tmp_path):
    labels, y_val = (frame["text"].str.contains("invoice").map(str) for frame in (FRAME, NEW))
    FRAME.assign(label=labels).to_csv(path := tmp_path / "a.csv", index=False)
    wider = NEW.assign(note=NEW["text"].to_numpy()[::-1], id=range(len(NEW)))
    curves = [
        quick().fit_file(path, X_val=X_val, y_val=y_val).validation_loss_curve_
        for X_val in (NEW["text"], wider[["note", "text"]], wider)
    ]
    np.testing.assert_allclose(curves[1:], [curves[0]] * 2)


def test_a_frame_is_not_taken_for_a_list_of_files():
    with pytest.raises(TypeError, match="not a data frame"):
        fastmlp.train(FRAME)


def test_fasttexts_interface_refuses_a_model_with_columns(model, tmp_path):
    model.save(path := tmp_path / "a.model")
    with pytest.raises(ValueError, match=r"needs the columns .*'amount'.*Predictor\.load"):
        fasttext.load_model(path)
