"""The smallest files that gensim can save, for the fuzzer to start from."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
from gensim import models
from gensim.models.doc2vec import TaggedDocument

SIDE = b"--side file--"  # What follows this in an input is the side file of its vectors.
SENTENCES = [["the", "猫", "new", "york"], ["new", "york", "the"]] * 3


def tiny_models():
    tiny = {"vector_size": 2, "min_count": 1, "epochs": 1, "workers": 1}
    documents = [TaggedDocument(words, [n % 2, "x"]) for n, words in enumerate(SENTENCES)]
    vectors = models.KeyedVectors(2, count=1)
    vectors.add_vectors([np.str_("a"), np.int64(7)], np.eye(2))
    vectors.set_vecattr("a", "kind", "letter")
    word2vec = models.Word2Vec(SENTENCES, hs=1, **tiny)
    word2vec.raw_vocab["new"] = 6
    fasttext = models.FastText(SENTENCES, bucket=3, **tiny)
    doc2vec = models.Doc2Vec(documents, dm_concat=1, window=1, **tiny)
    del word2vec.random, fasttext.random, doc2vec.random
    phrases = models.Phrases(SENTENCES, min_count=1, threshold=0.1, connector_words={"the"})
    found = [vectors, word2vec, fasttext, fasttext.wv, doc2vec, phrases, phrases.freeze()]
    for model in found:
        model.lifecycle_events = None
    return found


def seeds():
    found = tiny_models()
    inputs = [pickle.dumps(model, 4) for model in found]
    inputs += [pickle.dumps(found[0], protocol) for protocol in (2, 5)]
    with tempfile.TemporaryDirectory() as folder:
        for name, suffix in (("v", "npy"), ("v.gz", "npz")):
            found[0].save(f"{folder}/{name}", separately=["vectors"])
            side = Path(folder, f"{name}.vectors.{suffix}").read_bytes()
            inputs.append(Path(folder, "v").read_bytes() + SIDE + side)
    return inputs
