"""Runs node2vec, karateclub and datatrove, unedited, after fastmlp.patch: make engines.

Each runs with its peer hidden and, if the peer is installed, with the library imported before and
after the patch. Nothing is downloaded.
"""

import json
import os
import random
import subprocess
import sys
from importlib.util import find_spec
from textwrap import dedent

import pytest

import fastmlp
from tests.support.absent_peers import WITHOUT_PEERS

pytestmark = pytest.mark.parametrize("peer_is", ["absent", "imported later", "imported earlier"])

# The graph has four groups of nodes. An embedding passes if most nodes' nearest neighbour is in
# their own group, where chance would give a quarter.
GRAPH = """
import logging
import networkx as nx, numpy as np
from sklearn.metrics.pairwise import cosine_similarity

graph = nx.Graph(nx.planted_partition_graph(4, 25, 0.5, 0.01, seed=0).edges)
groups = np.arange(100) // 25
logging.basicConfig(filename="log", level=logging.INFO)

def check(name, vectors, groups):
    cosines = cosine_similarity(vectors - vectors.mean(axis=0)) - 2 * np.eye(len(groups))
    score = np.mean(groups[cosines.argmax(axis=1)] == groups)
    print(name, score)
    assert score > 0.9, name
"""


@pytest.fixture
def run(tmp_path, peer_is):
    def run(peer, library, *parts):
        if peer_is != "absent" and find_spec(peer) is None:
            pytest.skip(f"{peer} is not installed")
        first = {"absent": WITHOUT_PEERS, "imported earlier": f"import {library}"}.get(peer_is, "")
        lines = [first, f"import fastmlp; fastmlp.patch({peer!r})", *map(dedent, parts)]
        (tmp_path / "script.py").write_text("\n".join(lines))
        offline = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        command = [sys.executable, "script.py"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | offline, check=True)

    return run


def test_node2vec(run):
    script = """
        from node2vec import Node2Vec
        from node2vec.edges import HadamardEmbedder

        walks = Node2Vec(graph, dimensions=16, walk_length=20, num_walks=10, workers=2, quiet=True)
        model = walks.fit(window=10, min_count=1, batch_words=4)
        assert type(model) is fastmlp.Word2Vec
        check("node2vec", model.wv[list(map(str, range(100)))], groups)
        model.wv.save_word2vec_format("nodes.txt")
        model.save("nodes.model")
        edges = HadamardEmbedder(keyed_vectors=model.wv, quiet=True).as_keyed_vectors()
        assert type(edges) is fastmlp.KeyedVectors
        assert len(edges.most_similar(str(("1", "2")))) == 10
    """
    run("gensim", "node2vec.edges", GRAPH, script)


def test_karateclub(run, tmp_path):
    script = """
        import karateclub
        from scipy.sparse import coo_matrix

        def fitted(name, *data, **settings):
            model = getattr(karateclub, name)(workers=1, **settings)
            model.fit(*data)
            return model

        for name in ("DeepWalk", "Walklets", "Diff2Vec", "Role2Vec"):
            check(name, fitted(name, graph.copy()).get_embedding(), groups)
        # Its walks are slow to draw.
        check("Node2Vec", fitted("Node2Vec", graph.copy(), walk_length=15).get_embedding(), groups)
        chances = np.where(np.arange(40) // 10 == groups[:, None], 0.7, 0.02)
        features = coo_matrix(np.random.default_rng(0).random(chances.shape) < chances)
        for name in ("MUSAE", "AE", "ASNE"):
            check(name, fitted(name, graph.copy(), features).get_embedding(), groups)

        kinds = nx.cycle_graph, nx.star_graph, nx.wheel_graph, nx.ladder_graph
        graphs = [kind(8 + n % 3) for kind in kinds for n in range(25)]
        for name in ("Graph2Vec", "GL2Vec"):
            model = fitted(name, graphs, epochs=50, down_sampling=0)
            check(name, model.get_embedding(), groups)
            check(name + ".infer", model.infer(graphs), groups)
    """
    run("gensim", "karateclub", GRAPH, script)
    # karateclub keeps few of its models, so the log shows whose classes trained them.
    log = (tmp_path / "log").read_text()
    assert log.count("INFO:fastmlp:trained") >= 10
    assert "INFO:gensim" not in log


def test_datatrove(run, tmp_path):
    rng, labels = random.Random(0), ["en", "fr"] * 500
    texts = [" ".join(f"{label}{rng.randrange(50)}" for _ in range(6)) for label in labels]
    lines = [f"__label__{label} {text}\n" for label, text in zip(labels, texts, strict=True)]
    (tmp_path / "train.txt").write_text("".join(lines))
    model = fastmlp.fasttext.train_supervised(tmp_path / "train.txt", lr=0.5, thread=1, verbose=0)
    model.save_model(tmp_path / "model.bin")
    (tmp_path / "in").mkdir()
    for shard in range(2):
        rows = [{"id": str(n), "text": texts[n]} for n in range(500 * shard, 500 * (shard + 1))]
        (tmp_path / "in" / f"{shard}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    script = """
        import os
        from datatrove.executor import LocalPipelineExecutor
        from datatrove.pipeline.filters import FastTextClassifierFilter, LanguageFilter
        from datatrove.pipeline.readers import JsonlReader
        from datatrove.pipeline.writers import JsonlWriter

        def note_class(documents, rank, world_size):
            from fasttext.FastText import _FastText

            for document in documents:
                document.metadata["class"] = _FastText.__module__
                yield document

        if __name__ == "__main__":
            path = os.path.abspath("model.bin")
            language = LanguageFilter(["en", "fr"])
            language.model.MODEL_URL = path
            classifier = FastTextClassifierFilter(path, keep_labels=("en", 0.5))
            for method in ("forkserver", "spawn"):
                writer = JsonlWriter(method, compression=None)
                steps = [JsonlReader("in"), language, classifier, note_class, writer]
                LocalPipelineExecutor(steps, tasks=2, workers=2, start_method=method).run()
    """
    run("fasttext", "fasttext, datatrove.pipeline.filters", script)
    for method in ("forkserver", "spawn"):
        files = sorted((tmp_path / method).iterdir())
        kept = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        assert [row["text"] for row in kept] == texts[::2]
        assert {row["metadata"]["language"] for row in kept} == {"en"}
        assert all(row["metadata"]["class"].startswith("fastmlp") for row in kept)
