"""A patch lasts as long as its process, so each test runs a script with small libraries."""

import subprocess
import sys
from textwrap import dedent

import gensim
import pytest

import fastmlp
from tests.support.absent_peers import WITHOUT_PEERS

WALKS = """
import gensim
from gensim.models import word2vec
from gensim.models.word2vec import Word2Vec as Model

def embed():
    kinds = Model, word2vec.Word2Vec, gensim.models.Word2Vec
    return [kind([["a", "b"]] * 9, vector_size=4, sample=0, workers=1) for kind in kinds]
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "walks.py").write_text(WALKS)

    def run(*parts):
        (tmp_path / "script.py").write_text("\n".join(map(dedent, parts)))
        subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)

    return run


def test_absent_peers_pass_the_checks_that_libraries_make(run, tmp_path):
    (tmp_path / "fasttext").mkdir()  # A folder of models is not the package.
    script = """
        import importlib.util, logging, pickle
        from importlib import metadata
        import fastmlp, pytest

        with pytest.raises(ImportError):
            import walks
        fastmlp.patch("gensim")
        fastmlp.patch()
        import walks, fasttext.util
        from fasttext.FastText import _FastText

        assert [type(model) for model in walks.embed()] == [fastmlp.Word2Vec] * 3
        assert b"gensim" not in pickle.dumps(walks.embed())
        assert _FastText is fastmlp.fasttext.FastText._FastText
        assert all(map(importlib.util.find_spec, ["gensim", "gensim.models.doc2vec", "fasttext"]))
        assert metadata.version("Gensim") == walks.gensim.__version__
        names = [each.name for each in metadata.distributions()]
        assert names.count("gensim") == names.count("fasttext-numpy2-wheel") == 1
        for statement in ("import gensim.downloader as api", "from gensim import downloader"):
            with pytest.raises(ImportError, match="downloads nothing"):
                exec(statement)

        assert not logging.getLogger("fastmlp").isEnabledFor(logging.INFO)
        logging.getLogger("gensim").setLevel(logging.INFO)
        assert logging.getLogger("fastmlp").isEnabledFor(logging.INFO)
    """
    run(WITHOUT_PEERS, script)


def test_workers_are_patched_without_a_call_of_their_own(run, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    script = """
        import sys

        if __name__ == "__main__":
            import fastmlp, joblib
            first = sys.path[0]
            fastmlp.patch("gensim")
            assert sys.path[0] == first
            import walks

            [models] = joblib.Parallel(2)([joblib.delayed(walks.embed)()])
            assert type(models[0]) is fastmlp.Word2Vec
    """
    run(WITHOUT_PEERS, script)
    assert not list(scratch.glob("fastmlp*"))


def test_an_installed_gensim_keeps_everything_else(run):
    gensim.utils.to_unicode("This skips the test without gensim.")
    script = """
        import os, pickle
        from pathlib import Path
        from unittest.mock import patch
        import fastmlp, gensim, pytest, walks
        from gensim.models import Doc2Vec, FastText, Phrases, Word2Vec
        from gensim.models.doc2vec import TaggedDocument

        texts = [["a", "b", "c"], ["b", "c", "d"]] * 9
        documents = [TaggedDocument(text, [n]) for n, text in enumerate(texts)]
        small = dict(vector_size=4, sample=0, workers=1)
        old = [Word2Vec(texts, **small), Doc2Vec(documents, **small), Phrases(texts)]
        old += [FastText(texts, bucket=9, **small), old[-1].freeze()]
        pickles, vectors = list(map(pickle.dumps, old)), pickle.dumps(old[0].wv)

        class Earlier(Doc2Vec):
            pass

        fastmlp.patch("gensim")
        assert [type(model) for model in walks.embed()] == [fastmlp.Word2Vec] * 3
        assert type(model := Doc2Vec(documents, **small)) is fastmlp.Doc2Vec
        assert gensim.models.phrases.Phraser is fastmlp.FrozenPhrases
        assert len(Earlier(documents, **small).dv) == len(texts)

        assert pickle.loads(vectors).most_similar("a")[0][0] == old[0].wv.most_similar("a")[0][0]
        for each in pickles:
            with pytest.raises(ValueError, match="fastmlp.load"):
                pickle.loads(each)

        # The downloader runs a small module that comes with each data set, as this one does.
        # With its list of files replaced and the folder in place, it has nothing to fetch.
        os.makedirs("data/tiny")
        model.wv.save_word2vec_format("data/tiny/tiny.gz")
        Path("data/tiny/__init__.py").write_text(
            "from gensim.models import KeyedVectors\\n"
            "def load_data(): return KeyedVectors.load_word2vec_format('data/tiny/tiny.gz')"
        )
        from gensim import downloader
        with patch.multiple(downloader, BASE_DIR="data", _get_filename=lambda name: "tiny.gz"):
            assert type(downloader.load("tiny")) is fastmlp.KeyedVectors

        words = gensim.corpora.Dictionary(texts)
        topics = gensim.models.LdaModel(list(map(words.doc2bow, texts)), 2, words)
        options = dict(texts=texts, coherence="c_w2v", keyed_vectors=model.wv, topn=3)
        assert -1 <= gensim.models.CoherenceModel(topics, **options).get_coherence() <= 1
        assert gensim.similarities.WmdSimilarity(texts, model.wv)[texts[0]][0] == 1
        from gensim.models.poincare import PoincareModel
        PoincareModel([("a", "b"), ("c", "d")], negative=1).save("tree")
        assert len(PoincareModel.load("tree").kv) == 4
    """
    run(script)


def test_an_installed_fasttext_keeps_its_utilities(run):
    run("""
        import fasttext.util, fastmlp
        from fasttext import load_model
        from fasttext.FastText import _FastText

        fastmlp.patch("fasttext")
        ours = fastmlp.fasttext.FastText
        assert load_model is fasttext.load_model is ours.load_model
        assert _FastText is fasttext.FastText._FastText is ours._FastText
        assert fasttext.util.download_model
    """)


def test_a_broken_peer_is_replaced_whole_and_an_old_one_is_refused(run, tmp_path):
    (tmp_path / "fasttext.py").write_text("raise ValueError('built for another NumPy')")
    (tmp_path / "gensim.py").write_text("__version__ = '3.8.3'")
    script = """
        import fastmlp, pytest

        with pytest.warns(UserWarning, match="another NumPy"):
            fastmlp.patch("fasttext")
        import fasttext
        assert fasttext is fastmlp.fasttext
        with pytest.raises(ImportError, match="too old"):
            fastmlp.patch("gensim")
    """
    run(script)


@pytest.mark.parametrize("name", ["sklearn", ["gensim"], None])
def test_an_unknown_name_patches_nothing(name):
    finders = list(sys.meta_path)
    with pytest.raises(ValueError, match="'gensim', 'fasttext'"):
        fastmlp.patch("gensim", name)
    assert sys.meta_path == finders
