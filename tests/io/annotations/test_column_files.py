"""CoNLL-U Plus, and comments and numbers in other column files."""

import pytest

from fastmlp.io import read_conll
from fastmlp.io._annotations.conll import looks_tagged
from fastmlp.io._files.source import Layout, Source

WORDS = ["do", "n't", "#"]
PARTS = ["AUX", "PART", "SYM"]
ENTITIES = ["O", "O", "B-X"]
FIELDS = {
    "ID": ["1-2", "1", "2", "2.1", "3"],
    "FORM": ["don't", "do", "n't", "go", "#"],
    "UPOS": ["_", "AUX", "PART", "_", "SYM"],
    "LEMMA": ["_", "do", "not", "go", "#"],
    "MISC": ["_"] * 5,
    "MY:NER": ["_", "O", "O", "_", "B-X"],
}


def rows(columns, separator="\t"):
    cells = zip(*(FIELDS[name] for name in columns.split()), strict=True)
    return "".join(separator.join(row) + "\n" for row in cells) + "\n"


@pytest.mark.parametrize(
    ("columns", "tags"),
    [
        ("ID FORM UPOS", PARTS),
        ("ID FORM UPOS MISC", PARTS),
        ("ID LEMMA FORM UPOS MY:NER", ENTITIES),
        ("FORM ID UPOS", PARTS),
    ],
)
def test_conll_u_plus(write, columns, tags):
    path = write(f"# global.columns = {columns}\n" + f"# sent_id = 1\n{rows(columns)}" * 2, "t.txt")
    assert read_conll(path) == ([WORDS] * 2, [tags] * 2)
    assert read_conll(path, "UPOS")[1] == [PARTS] * 2
    assert looks_tagged(Source(path, Layout()))


def test_conll_u_plus_without_words(write):
    with pytest.raises(ValueError, match="lack FORM"):
        read_conll(write("# global.columns = ID UPOS\n1\tAUX\n"))


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize(
    "comment", ["# text = don't #", "# one two three four", "# newdoc", "#", "# a\n# b\n# c"]
)
def test_comments_above_numbered_words(write, separator, comment):
    path = write(f"{comment}\n{rows('ID FORM LEMMA UPOS MY:NER', separator)}" * 3, "t.txt")
    assert read_conll(path) == ([WORDS] * 3, [ENTITIES] * 3)
    assert looks_tagged(Source(path, Layout()))


def test_a_comment_has_no_tabs_where_the_rows_have(write):
    path = write("# two words\n#\tSYM\tO\n#tag\tX\tO\nAnn\tNNP\tB-PER\n")
    assert read_conll(path)[0] == [["#", "#tag", "Ann"]]


def test_a_contraction_may_come_late(write):
    path = write("1\ta\tX\n2\tb\tY\n\n" * 500 + rows("ID FORM UPOS"))
    assert read_conll(path)[0][-2:] == [["a", "b"], WORDS]


def test_an_indented_word_without_a_tag_is_not_skipped(write):
    with pytest.raises(ValueError, match="line 2: it has 1 columns"):
        read_conll(write("Ann B-PER\n met\nus O\n"))


def test_a_column_with_far_more_spans_needs_the_option(write):
    path = write("Real ORG-B O\nMadrid ORG-I LOC-B\n\n" + "Ada PER-B O\nwon O O\n\n" * 5)
    with pytest.raises(ValueError, match=r"column 1 has 6; .* column= or --column"):
        read_conll(path)
    assert read_conll(path, 2)[1][0] == ["O", "LOC-B"]


def test_folders_globs_and_bad_bytes(write, tmp_path):
    write("Ann B-PER\n", "set/a.conll")
    write(b"Bo\xff B-PER\n", "set/b.conll")
    for path in (tmp_path / "set", tmp_path / "set/*.conll"):
        assert read_conll(path, errors="ignore")[0] == [["Ann"], ["Bo"]]
    with pytest.raises(ValueError, match=r"b\.conll, line 1"):
        read_conll(tmp_path / "set")
    write("Eve B-PER\n", "set/test.conll")
    with pytest.raises(ValueError, match="several splits"):
        read_conll(tmp_path / "set")
