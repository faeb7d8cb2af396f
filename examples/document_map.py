"""A map of unseen documents, by their words and by their hidden vectors. Draws document_map.png."""

import numpy as np
from matplotlib.figure import Figure
from reviews import load
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from fastmlp import TextClassifier, TfidfVectorizer

MOST_POINTS = 1000
MOST_COLOURS = 10
TOPICS = {
    "cooking": "oven flour simmer garlic recipe butter roast dough spice sauce onion bake",
    "finance": "bank loan shares interest profit budget tax market invest debt fund bond",
    "health": "doctor fever vaccine clinic dose symptom nurse surgery diet pain virus therapy",
    "space": "orbit rocket planet comet launch galaxy lunar probe telescope star crater solar",
    "sport": "goal coach league match striker referee score season team stadium trophy penalty",
}
FILLERS = [a + b + c for a in "bdklmnprst" for b in "aeiou" for c in "lmnr"]


def generate(count: int) -> tuple[list[str], list[str]]:
    """Return documents in which a few words belong to the topic, and the rest are made up."""
    rng = np.random.default_rng(0)
    labels = rng.choice(list(TOPICS), count).tolist()
    texts = []
    for label in labels:
        topical = rng.choice(TOPICS[label].split(), rng.integers(1, 5))
        fillers = rng.choice(FILLERS, rng.integers(10, 40))
        texts.append(" ".join(rng.permutation([*topical, *fillers])))
    return texts, labels


texts, y = load(__doc__, generate)
cut = len(texts) - min(len(texts) // 4, MOST_POINTS)
model = TextClassifier(random_state=0).fit(texts[:cut], y[:cut])
unseen, labels = texts[cut:], y[cut:]
views = {
    "TF-IDF vectors": TfidfVectorizer().fit(texts[:cut]).transform(unseen),
    "Hidden vectors": model.hidden_activations(unseen),
}

names, counts = np.unique(labels, return_counts=True)
coloured = np.sort(names[np.argsort(-counts)[:MOST_COLOURS]])
figure = Figure(figsize=(11, 6), layout="constrained")
for axes, (title, vectors) in zip(figure.subplots(1, 2), views.items(), strict=True):
    nearest = NearestNeighbors(n_neighbors=1, metric="cosine").fit(vectors).kneighbors()[1][:, 0]
    agreement = np.mean(labels[nearest] == labels)
    print(f"{title}: the nearest document has the same label for {agreement:.0%}")
    tsne = TSNE(metric="cosine", init="random", perplexity=min(30, len(unseen) / 4), random_state=0)
    points = tsne.fit_transform(vectors)
    axes.scatter(*points[~np.isin(labels, coloured)].T, s=10, c="lightgrey")
    for name in coloured:
        axes.scatter(*points[labels == name].T, s=10, label=str(name))
    axes.set(title=title, xticks=[], yticks=[])
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, markerscale=2)
figure.savefig("document_map.png")
print("Wrote document_map.png")
