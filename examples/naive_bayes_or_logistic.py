"""Naive Bayes against logistic regression: as data grows, and when a give-away word vanishes."""

from reviews import load
from sklearn.pipeline import make_pipeline

from fastmlp import LogisticRegression, MultinomialNB, TfidfVectorizer

texts, y = load(__doc__)
cut = len(texts) * 3 // 4


def accuracies(train: list[str], test: list[str]) -> str:
    models = MultinomialNB(), LogisticRegression(max_iter=1000)
    counted = (make_pipeline(TfidfVectorizer(use_idf=False, norm=None), m) for m in models)
    return "".join(f"{m.fit(train, y[: len(train)]).score(test, y[cut:]):14.3f}" for m in counted)


print(f"{'Training texts':34}{'Naive Bayes':>14}{'logistic':>14}")
for size in sorted({max(cut // 4**step, 20) for step in range(5)}):
    print(f"{size:<34,}{accuracies(texts[:size], texts[cut:])}")

numbers = {label: number for number, label in enumerate(sorted(set(y)))}
marked = [f"{text} giveaway{numbers[label]}" for text, label in zip(texts, y, strict=True)]
print("\nEach training text holds a word that gives its label away")
print(f"{'and so do the test texts':34}{accuracies(marked[:cut], marked[cut:])}")
print(f"{'but the test texts do not':34}{accuracies(marked[:cut], texts[cut:])}")
