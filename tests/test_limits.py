"""Each row of the manual's limits page, just past its limit, with little memory to spare."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import resource, numpy as np
from pathlib import Path
from scipy.sparse import csr_array
from fastmlp import *
from fastmlp.cli import main
from fastmlp.io import read_labeled
def file(name, text):
    Path(name).write_text(text)
    return name
def repeated(item, count):
    return (item for _ in range(count))
def columns(count):
    return csr_array(([1.0, 1.0], [0, count - 1], [0, 1, 2]), (2, count))
def sheet(*cells):
    import openpyxl
    book = openpyxl.Workbook()
    for cell in cells:
        book.active[cell] = "x"
    book.save("l.xlsx")
    return "l.xlsx"
def fasttext_model(**settings):
    import runpy, fastmlp
    Path("f.bin").write_bytes(runpy.run_path(TINY_FILES)["tiny"](**settings))
    return fastmlp.fasttext.load_model("f.bin")
def repetitive(name):
    import pickle, sys, types
    module = sys.modules["mine"] = types.ModuleType("mine")
    module.Vectors = type("Vectors", (), {"__module__": "mine"})
    vectors = module.Vectors()
    vars(vectors).update(key_to_index={}, expandos={}, index_to_key=["a" * 100_000] * 300)
    Path(name).write_bytes(pickle.dumps(vectors))
    return name
def token_table(n_rows, width):
    from safetensors.numpy import save_file
    tensors = {"embeddings": np.zeros((1, width), "f"), "mapping": np.zeros(n_rows, int)}
    save_file(tensors, "model.safetensors")
    file("tokenizer.json", "{}")
    return "."
def copy_after_a_good_row(row, folder):
    fasttext_model()
    rows = file("r.jsonl", '{"text": "a"}\\n' + row + "\\n")
    predict_files("f.bin", rows, folder, workers=1)
def copy_with_text_fields(count):
    import json
    fasttext_model()
    row = {f"f{n}": "a" for n in range(count)}
    predict_files("f.bin", file("w.jsonl", json.dumps(row)), "wide/", text=list(row), workers=1)
def exits(*arguments):
    assert main(arguments)
MIB, y = 1 << 20, [0, 1]
used = int(Path("/proc/self/statm").read_text().split()[0]) * 4096
resource.setrlimit(resource.RLIMIT_AS, (used + SPARE * MIB,) * 2)
""".replace("TINY_FILES", repr(str(Path(__file__).parent / "support" / "fasttext_files.py")))
# A row's first words, then calls and what each must say.
CASES = {
    "`vector_size`": {"Word2Vec(vector_size=16_385)": "16,384"},
    "`negative`": {"Word2Vec(negative=1001)": "1,000"},
    "`window`": {"Word2Vec(window=2**31)": "2,147,483,647"},
    "`ns_exponent`": {"Word2Vec(ns_exponent=10.1)": "-10 to 10"},
    "`workers`": {"Word2Vec(workers=1025)": "1,024"},
    "A sequence": {"Word2Vec([['a', 'b'] * 50_000 + ['a']], window=None)": "100,000"},
    "Words, with": {"Word2Vec([range(100_001)], min_count=1, loss='softmax')": "100,000"},
    "`bucket`": {"FastText(bucket=10**8 + 1)": "100,000,000"},
    "`min_n`": {"FastText(max_n=101)": "100"},
    "The length": {"Doc2Vec(dm_concat=1, vector_size=1, window=131_072)": "262,144"},
    "An integer tag": {"Doc2Vec([TaggedDocument(['a'] * 5, [10**8])])": "sparse ones as str"},
    "Words drawn": {
        "exits('similar', file('v', 'a 1 2\\n'), 'a', '--topn', '501', '--plot', 'p.png')": "500"
    },
    "A vocabulary": {"Word2Vec([range(100_000)], min_count=1, vector_size=16_384)": "vector_size"},
    "A token in": {"Corpus(file('t', 'x' * (16 * MIB + 1) + ' y'))": "16 MiB"},
    "An integer token": {"Corpus([[2**63]])": "64-bit"},
    "A line of a file": {
        "Corpus(file('t', 'x ' * (8 * MIB + 1) + 'y'), tokenize=str.split)": "16 MiB"
    },
    "A line of a vector file": {
        "KeyedVectors.load_word2vec_format(file('v', 'x' * 16 * MIB + ' 1\\n'))": "16 MiB",
        "read_labeled(file('l.txt', '__label__a ' + 'x' * 16 * MIB + '\\n'))": "16 MiB",
    },
    "The values in": {"load(repetitive('g'))": "repeats its values"},
    "A cell": {
        "read_labeled(file('l.csv', 'text,label\\n\"' + 'xxx\\n' * 4 * MIB + 'x\",a\\n'))": "16"
    },
    "A row of a JSON file": {
        """read_labeled(file('l.json', '[{"text": "' + 'x' * 17 * MIB + '"}]'))""": "16 MiB"
    },
    "A row of JSON Lines": {
        """copy_after_a_good_row('{"text": "' + 'x' * 16 * MIB + '"}', 'long/')""": "16 MiB",
        """copy_after_a_good_row('{"a": ' + '[' * 500 + ']' * 500 + '}', 'deep/')""": "500 deep",
        "copy_with_text_fields(65)": "64 fields",
    },
    "A workbook": {"read_labeled(sheet('A1', 'CV1000001'))": "100000000"},
    "One sentence": {"Corpus([repeated('x' * MIB, 1025)])": "1 GiB"},
    "One TF-IDF": {"TfidfVectorizer().fit(['x' * (1024 * MIB + 1)])": "1 GiB"},
    "Units": {"MLPClassifier([MIB + 1]).fit(columns(2), y)": "1,048,576"},
    "Hidden layers": {"MLPClassifier([1] * 1001).fit(columns(2), y)": "1,000"},
    "Columns": {"MLPClassifier().fit(columns(2**31), y)": "2,147,483,647"},
    "A batch's": {
        "MLPClassifier([MIB], batch_size=2048).fit(np.ones((2048, 1)), y * 1024)": "batch"
    },
    "A network's": {"MLPClassifier([MIB, MIB]).fit(columns(2), y)": "GB"},
    "A tagger's": {"WindowTagger(window=51).fit([['a', 'b']], [['X', 'Y']])": "50"},
    "A CRF's": {"WindowTagger(crf=True).fit([['a'] * 4097], [list(range(4097))])": "4,096"},
    "A pretrained": {"TextEncoder(token_table(2**15, 2**15 + 1)).encode('a')": "1,073,741,824"},
    "An n-gram": {"TextClassifier(word_ngrams=(1, 21)).fit(['aa', 'bb'], y)": "20"},
    "A fastText model's": {
        "fasttext_model(maxn=256)": "255",
        "fasttext_model(word_ngrams=256)": "255",
    },
    "The `dim`": {"fasttext_model(dim=16_385)": "16,384"},
    "One text given to a fastText": {"fasttext_model().predict('x' * (1024 * MIB + 1))": "1 GiB"},
}


def test_every_row_is_tried():
    page = (Path(__file__).parents[1] / "docs" / "reference" / "limits.md").read_text("utf-8")
    rows = re.findall(r"^\| (?!What \|)(.*?) \|", page, re.MULTILINE)
    assert [row for row in rows if not row.startswith(tuple(CASES))] == []
    # If a key matched two rows, one of them could go untried without anyone noticing.
    assert [key for key in CASES if sum(row.startswith(key) for row in rows) != 1] == []


@pytest.mark.memory
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize("large", [False, True])
def test_each_is_refused_with_its_limit(tmp_path, large):
    """A text of over 1 GiB needs room to exist at all."""
    calls = {
        call: said
        for calls in CASES.values()
        for call, said in calls.items()
        if (said == "1 GiB") == large
    }
    script = PRELUDE.replace("SPARE", "2000" if large else "700") + "".join(
        f"try: {call}\nexcept (ValueError, TypeError, MemoryError) as e: print(e)\n"
        for call in calls
    )
    done = subprocess.run(
        [sys.executable, "-uc", script],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    lines = done.stdout.splitlines()
    assert len(lines) == len(calls), done.stdout
    assert [
        line for said, line in zip(calls.values(), lines, strict=True) if said not in line
    ] == []
