import json
import os
import subprocess
import sys

import pytest

import fastmlp
from fastmlp._native.dispatch import usable_targets

SMALL = ["--vector-size", 20, "--sample", 0, "--workers", 1]


def python(*arguments, stdin=b"", **environment):
    command, env = [sys.executable, *map(str, arguments)], os.environ | environment
    return subprocess.run(command, input=stdin, capture_output=True, env=env, timeout=120)


@pytest.mark.parametrize("output", ["v.bin", "v.txt", "v.vec.gz", "v.model"])
def test_embed_then_similar(run, text_file, sentences, output):
    status, out, err = run("embed", text_file, "-o", output, "--sg", "--json", *SMALL)
    model = fastmlp.Word2Vec(sentences, sg=1, vector_size=20, sample=0, workers=1)
    assert (status, err) == (0, "")
    assert json.loads(out)["loss_history"] == model.loss_history
    nearest = json.loads(run("similar", output, "a1", "-n", 3, "--json")[1])
    assert [tuple(row.values()) for row in nearest] == model.wv.most_similar("a1", topn=3)


def test_embed_raw_text_from_a_pipe(tmp_path):
    arguments = ["embed", "-", "--tokenize", "-o", tmp_path / "v.model", *SMALL]
    done = python("-m", "fastmlp", *arguments, stdin=b"The cat, the DOG.\n" * 20)
    assert (done.returncode, done.stderr) == (0, b"")
    assert fastmlp.load(tmp_path / "v.model").wv.index_to_key == ["the", "cat", "dog"]


def test_vectors_and_lists_through_pipes(text_file, tmp_path):
    done = python("-m", "fastmlp", "embed", text_file, "-o", "-", "--format", "text", *SMALL)
    assert b"Wrote 100 vectors" in done.stderr
    (tmp_path / "v").write_bytes(done.stdout)
    done = python("-m", "fastmlp", "evaluate", tmp_path / "v", "-", stdin=b"a1 a2 9\na1 b1 1\n")
    assert b"Spearman 1.000" in done.stdout


ROYALS = "man 1 0 0\nwoman 1 1 0\nking 1 0 1\nqueen 1 1 1\n$x$<b> -1 0 0\n- 0 1 0\n"


@pytest.mark.parametrize("query", [["king", "-", "man", "+", "woman"], ["king - man + woman"]])
def test_analogies(run, tmp_path, query):
    (tmp_path / "v.txt").write_text(ROYALS)
    expected = fastmlp.KeyedVectors.load_word2vec_format("v.txt").most_similar(
        ["king", "woman"], ["man"]
    )
    found = json.loads(run("similar", "v.txt", *query, "--json")[1])
    assert [tuple(row.values()) for row in found] == expected
    assert run("similar", "v.txt", "-", "-n", 1)[1] == "0.7071  woman\n"
    assert "must follow" in run("similar", "v.txt", "king", "-")[2]


def test_plot(run, tmp_path):
    (tmp_path / "v.txt").write_text(ROYALS)
    assert run("similar", "v.txt", "king", "--plot", "near.svg")[::2] == (0, "")
    assert ">$x$&lt;b&gt;<" in (tmp_path / "near.svg").read_text()
    assert run("similar", "v.txt", "king", "-n", 0, "--plot", "near.png")[::2] == (0, "")
    assert (tmp_path / "near.png").read_bytes().startswith(b"\x89PNG")
    assert ".svg" in run("similar", "v.txt", "king", "--plot", "near.doc")[2]


def test_convert_through_every_format(run, tmp_path):
    (tmp_path / "v.txt").write_text(ROYALS)
    for step in (
        "v.txt v.bin.gz",
        "v.bin.gz v.model",
        "v.model v.vec",
        "v.vec g --format glove",
    ):
        assert run("convert", *step.split())[::2] == (0, "")
    assert (tmp_path / "g").read_text() == ROYALS
    run("convert", "v.model", "two.txt", "--limit", 2)
    assert (tmp_path / "two.txt").read_text() == "2 3\nman 1 0 0\nwoman 1 1 0\n"
    assert "one of the inputs" in run("convert", "v.txt", "v.txt")[2]


def test_embed_with_phrases(run, text_file):
    text_file.write_text(text_file.read_text() + "New York\nBank of England\n" * 9)
    options = ["--phrases", "--connector-words", "english", "--save-phrases", "p.model"]
    assert run("embed", text_file, "-o", "v.model", "--tokenize", "--hs", *options, *SMALL)[0] == 0
    model = fastmlp.load("v.model")
    assert {"new_york", "bank_of_england"} <= set(model.wv.index_to_key)
    assert (model.hs, model.tokenize) == (1, True)
    assert fastmlp.load("p.model")[["in", "new", "york"]] == ["in", "new_york"]


def test_evaluate(run, tmp_path):
    (tmp_path / "v.txt").write_text("man 1 0 0\nwoman 1 1 0\nking 1 0 1\nqueen 1 1 1\nx -1 0 0\n")
    (tmp_path / "q.txt").write_text(": royal\nman woman king queen\na b c d\n")
    (tmp_path / "p.tsv").write_text("man\tking\t9\nman\tqueen\t5\nman\tx\t1\nman\ty\t1\n")
    analogies, pairs = json.loads(run("evaluate", "v.txt", "q.txt", "p.tsv", "--json")[1])
    assert (analogies["accuracy"], analogies["scored"], analogies["total"]) == (1, 1, 2)
    assert (pairs["spearman"], pairs["scored"], pairs["total"]) == (pytest.approx(1), 3, 4)
    assert "q.txt: accuracy 1.000 on the 1 of 2" in run("evaluate", "v.txt", "q.txt")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("embed missing.txt -o v.bin", "missing.txt: No such file"),
        ("embed text.txt -o nowhere/v.bin", "nowhere: No such folder"),
        ("embed text.txt -o text.txt", "one of the inputs"),
        ("embed text.txt -o v.xyz", "--format"),
        ("embed text.txt -o v.bin --min-count 99999", "min_count=99999"),
        ("embed text.txt -o v.bin --alpha 100", "alpha=100"),
        ("embed text.txt -o v.bin --window 0", "window"),
        ("embed text.txt -o v.bin --phrase-threshold 3", "needs --phrases"),
        ("similar text.txt a1", "not a vector file"),
        ("evaluate missing.bin text.txt", "fastmlp: missing.bin: "),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, text_file, arguments, message):
    before = text_file.read_bytes()
    status, out, err = run(*arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert os.listdir() == ["text.txt"]
    assert text_file.read_bytes() == before


def test_bad_usage_is_one_line(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("embed", "text.txt")
    assert capsys.readouterr().err.count("\n") == 1


def test_words_cannot_steer_the_terminal(run, tmp_path):
    (tmp_path / "v.txt").write_text("a 1 0\n\x1b[2Jé 1 1\n", "utf-8")
    assert run("similar", "v.txt", "a")[1] == "0.7071  \\x1b[2Jé\n"
    assert "did you mean 'a'?" in run("similar", "v.txt", "A")[2]


@pytest.mark.parametrize("name", usable_targets())
def test_info_names_the_forced_instruction_set(name):
    done = python("-m", "fastmlp", "info", "--json", FASTMLP_ISA=name)
    assert json.loads(done.stdout)["instruction_set"] == name


def test_a_wrong_instruction_set_is_an_error():
    done = python("-m", "fastmlp", "info", FASTMLP_ISA="mmx")
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"FASTMLP_ISA='mmx'" in done.stderr


def test_demo_learns(run):
    result = json.loads(run("demo", "--json")[1])
    assert result["tokens"] > 200_000
    assert {"day", "year"} & set(result["neighbours"]["month"])
    assert result["classifier"]["accuracy"] > result["classifier"]["majority"] + 0.3


def test_imports_are_lazy():
    script = (
        "import sys, fastmlp; assert 'numpy' not in sys.modules; fastmlp.Word2Vec; "
        "assert not {'scipy', 'sklearn', 'tqdm'} & set(sys.modules)"
    )
    assert python("-c", script).returncode == 0


def test_standard_output_is_appended_to(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2\n")
    (log := tmp_path / "log").write_text("before\n")
    with log.open("a") as file:
        command = "convert", tmp_path / "v.txt", "-", "--format", "glove"
        subprocess.run([sys.executable, "-m", "fastmlp", *command], stdout=file, check=True)
    assert log.read_text() == "before\na 1 2\n"
