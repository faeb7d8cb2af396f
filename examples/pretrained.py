"""Pretrained against fresh embeddings, when few of the texts have labels."""

from reviews import load

from fastmlp import Corpus, TextClassifier, Word2Vec

texts, y = load(__doc__)
cut = len(texts) * 3 // 4
# Word2Vec sees every training text, but no label.
corpus = Corpus(texts[:cut], tokenize=True)
vectors = Word2Vec(corpus, vector_size=32, window=15, sg=1, min_count=2, epochs=10, workers=1).wv

starts = {
    "fresh": {"vector_size": 32},
    "frozen": {"embeddings": vectors, "freeze_embeddings": True},
    "tuned": {"embeddings": vectors},
}
print("Labelled texts" + "".join(f"{name:>9}" for name in starts))
for size in sorted({max(cut // 5**step, 20) for step in range(4)}):
    models = (TextClassifier("embeddings", random_state=0, **start) for start in starts.values())
    scores = (model.fit(texts[:size], y[:size]).score(texts[cut:], y[cut:]) for model in models)
    print(f"{size:<14,}" + "".join(f"{score:9.3f}" for score in scores))
