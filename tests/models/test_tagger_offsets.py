"""Spans that begin or end inside words, line breaks, and scores on the offsets that were given."""

import json
import pickle
import random
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmlp
from fastmlp import WindowTagger
from fastmlp._native.tokens import FIXED
from fastmlp.io import read_spans
from fastmlp.io._annotations.tokenizer import Splits, Tokenizer

LATIN = [consonant + vowel for consonant in "bdklmprt" for vowel in "aiou"]
# The syllables of names, what may come before a name, and what may come after it.
LANGUAGES = {
    "Thai": (["สม", "ชัย", "วิ", "ภา", "ศรี", "ธง"], ["วันนี้พบ", "เขารัก"], ["ที่บ้าน", "แล้ว"]),
    "Lao": (["ສົມ", "ພອນ", "ວິ", "ໄຊ", "ຄຳ"], ["ຂ້ອຍຮັກ", "ເຫັນ"], ["ຫຼາຍ", "ແລ້ວ"]),
    "Khmer": (["សុ", "ខា", "ដា", "វី", "ផល"], ["ខ្ញុំជួប", "ឃើញ"], ["នៅផ្ទះ", "ហើយ"]),
    "Burmese": (["မောင်", "လှ", "စိုး", "ဝင်း", "ဖြူ"], ["ဒီနေ့", "မနေ့က"], ["ကိုတွေ့", "သည်"]),
    "Chinese": (list("王李张伟芳娜敏"), ["我见了", "他叫"], ["在家里", "。"]),
    "Japanese": (list("田中山本佐藤"), ["きのう", "私は"], ["さんに会った", "と話す"]),
    "Korean": (list("김박민수지영호"), ["어제 ", "우리는 "], ["에게 갔다", "를 보았다", "가 왔다"]),
    "suffixes": (LATIN, ["asun ", "olen "], ["ssa nyt", "lle heti", " taas"]),
    "prefixes": (LATIN, ["see kwe", "ask nge", "ask "], [" now", " then"]),
    "marks": (LATIN, ["get user=", "put id:"], ["&x=1", "_7 done"]),
    "no spaces": (LATIN, ["wehavenowseen", "theyoftencall"], ["yesterdaynight", "everysingleweek"]),
}


def small(**options):
    return WindowTagger(hidden_layer_sizes=(32,), vector_size=12, random_state=0, **options)


def annotated(syllables, befores, afters, n=160):
    rng, texts, spans = random.Random(0), [], []
    for _ in range(n):
        before, name = rng.choice(befores), "".join(rng.choices(syllables, k=rng.randint(2, 3)))
        texts.append(before + name + rng.choice(afters))
        spans.append([(len(before), len(before + name), "PER")])
    return texts, spans


def cards(separator, n=200):
    """Return names above titles. Only the separator shows where one ends."""
    rng, texts, spans = random.Random(0), [], []
    for _ in range(n):
        name, title = (" ".join(rng.choices(LATIN, k=rng.randint(1, 4))) for _ in range(2))
        texts.append(text := name + separator + title)
        spans.append([(0, len(name), "NAME"), (len(text) - len(title), len(text), "TITLE")])
    return texts, spans


def extracted_f1(model, texts, spans):
    found = {
        (n, span.start, span.end, span.label)
        for n, text in enumerate(texts)
        for span in model.extract(text)
    }
    true = {(n, *span) for n, own in enumerate(spans) for span in own}
    return 2 * len(found & true) / (len(found) + len(true))


def saved(path, texts, spans):
    rows = ({"text": text, "spans": own} for text, own in zip(texts, spans, strict=True))
    path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return path


@pytest.mark.parametrize("language", LANGUAGES)
def test_spans_inside_words_are_learned_exactly(language, tmp_path):
    texts, spans = annotated(*LANGUAGES[language])
    small().fit(texts[:120], spans[:120]).save(tmp_path / "m")
    model, held = fastmlp.load(tmp_path / "m"), (texts[120:], spans[120:])
    assert model.score(*held) == pytest.approx(extracted_f1(model, *held))
    assert model.score(*held) > 0.9


@pytest.mark.parametrize("separator", ["\n", "\r\n", " \n ", "\n\n", "\r", "\u2028", "\t"])
def test_line_breaks_and_tabs_are_seen(separator):
    texts, spans = cards(separator)
    assert extracted_f1(small().fit(texts[:150], spans[:150]), texts[150:], spans[150:]) > 0.95


def test_every_kind_of_line_break_reads_alike():
    model = small().fit(*cards("\n"))
    assert extracted_f1(model, *cards("\r\n")) == extracted_f1(model, *cards("\u2028")) > 0.95


def test_a_tagger_that_saw_no_line_break_is_shown_none():
    model = small(max_iter=1).fit(*cards(" ; "))
    assert [token.text for token in model.tokenize("ba\nko\tli")[0]] == ["ba", "ko", "li"]


@pytest.mark.parametrize("data", [cards("\n"), annotated(*LANGUAGES["Korean"])], ids=["\\n", "ko"])
def test_files_and_plain_copies_of_their_tokens_teach_the_same(data, tmp_path):
    path = saved(tmp_path / "a.jsonl", *data)
    model, report = fastmlp.train(path, workers=1, hidden=(32,))
    assert min(report.scores["span F1"], extracted_f1(model, *data)) > 0.9
    assert extracted_f1(small().fit(*json.loads(json.dumps(read_spans(path)))), *data) > 0.9


def test_renamed_tags_are_learned_and_scored(tmp_path):
    texts, spans = annotated(*LANGUAGES["suffixes"])
    sentences, tags = pickle.loads(
        pickle.dumps(read_spans(saved(tmp_path / "a.jsonl", texts, spans)))
    )
    for own in tags:
        own[:] = [tag.replace("PER", "LOC") for tag in own]
    model = small().fit(sentences, tags)
    assert model.score(sentences, tags) > 0.9
    assert [span[:2] for span in model.extract("asun bakossa nyt")] == [("bako", "LOC")]


def test_files_that_were_read_apart_are_cut_alike(tmp_path):
    parts = [annotated(LATIN, ["asun "], [ending]) for ending in ("ssa nyt", "lle heti")]
    (a, a_tags), (b, b_tags) = (read_spans(saved(tmp_path / "a.jsonl", *part)) for part in parts)
    model = small().fit(a + b, a_tags + b_tags)
    assert min(extracted_f1(model, *part) for part in parts) > 0.9


def test_every_score_is_on_the_given_offsets(tmp_path):
    whole = annotated(LATIN, ["we met "], [" today"])
    model = small().fit(*whole)
    # This tagger finds whole words, so it must miss the half of the spans that stop short.
    texts = whole[0][:40]
    spans = [[(a, b - n % 2, label)] for n, [(a, b, label)] in enumerate(whole[1][:40])]
    path = saved(tmp_path / "cut.jsonl", texts, spans)
    assert extracted_f1(model, texts, spans) == model.score(*read_spans(path)) == 0.5
    with pytest.warns(UserWarning, match="20 spans cut a token.*count as missed"):
        assert model.score(texts, spans) == model.evaluate(texts, spans)["recall"] == 0.5
    with pytest.warns(UserWarning, match="missed"), pytest.raises(ValueError, match=r"is 0\.5"):
        model.choose_min_confidence(texts, spans, recall=0.6)
    with pytest.warns(UserWarning, match="missed"):
        report = fastmlp.evaluate(model, path)
    assert report.scores["span F1"] == 0.5
    assert all(own["predicted"][:-1] == own["true"] for own in report.mistakes)
    _, report = fastmlp.train(saved(tmp_path / "a.jsonl", *whole), test=path, workers=1)
    assert report.scores["span F1"] == 0.5
    assert max(small().fit(*whole, X_val=texts, y_val=spans).validation_scores_) == 0.5


def test_two_spans_in_one_token_both_count():
    model = small().fit(*annotated(LATIN, ["we met "], [" today"]))
    spans = [(7, 11, "PER"), (25, 27, "PER"), (27, 29, "PER")]
    with pytest.warns(UserWarning, match="2 spans cut a token"):
        scores = model.evaluate(["we met bako today we met lima today"], [spans])
    assert scores["recall"] == pytest.approx(1 / 3)


def test_a_span_over_the_end_of_a_sentence_is_scored_as_it_is_extracted():
    model = small().fit(*annotated(LATIN, ["we met "], [" today"]))
    data = ["we met bako\n\nlima today", "we met bako today"], [[(7, 17, "PER")], [(7, 11, "PER")]]
    assert model.score(*data) == pytest.approx(extracted_f1(model, *data))
    assert model.evaluate(*data)["recall"] == 0.5


def test_slips_do_not_make_words_be_cut():
    texts = ["we met Ann today", "we met Bob today"] * 40
    spans = [[(7, 9 if n % 5 == 0 else 10, "PER")] for n in range(80)]
    with pytest.warns(UserWarning, match="16 spans cut a token"):
        model = small().fit(texts, spans)
    assert [span.text for span in model.extract("we met Ann today")] == ["Ann"]


def test_words_that_were_given_whole_stay_whole():
    model = small(max_iter=1).fit(
        [["ฉัน", "รัก", "สมชาย"], ["서울에서", "a"]], [list("ABC"), list("AB")]
    )
    assert [token.text for token in model.tokenize("ฉัน 서울에서")[0]] == ["ฉัน", "서울에서"]


def test_a_letter_keeps_its_combining_marks():
    for code in (*range(0xE00, 0xF00), *range(0x1000, 0x10A0), *range(0x1780, 0x1800)):
        if (category := unicodedata.category(chr(code))) != "Cn":
            assert len(Tokenizer().pieces("ก" + chr(code))) == (1 if category[0] == "M" else 2)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.text("abA1_.'- \n\r\tกั่ក្서울\u1109\u1165中\u200b", max_size=20),
    st.builds(
        Splits,
        st.sampled_from(["", "\n\t "]),
        *[st.booleans()] * 3,
        *[st.sampled_from([(), ("a", "ab")])] * 2,
        st.booleans(),
    ),
)
def test_tokens_are_in_order_and_lose_only_whitespace(text, splits):
    offsets = [token for own in Tokenizer(splits=splits).sentences(text) for token in own]
    covered = [at for start, end in offsets for at in range(start, end)]
    assert covered == sorted(set(covered))
    assert all(start < end for start, end in offsets)
    assert all(text[at] in FIXED.spaces() for at in set(range(len(text))) - set(covered))


@pytest.mark.parametrize("name", ["windowtagger-1", "windowtagger-2", "7d2fa44/windowtagger"])
def test_saved_taggers_cut_text_as_they_did(name):
    model = fastmlp.load(Path(__file__).parents[1] / "saved" / f"{name}.model")
    (tokens,) = model.tokenize("ฉันรัก\n서울에서\tok")
    assert [token.text for token in tokens] == ["ฉันรัก", "서울에서", "ok"]
