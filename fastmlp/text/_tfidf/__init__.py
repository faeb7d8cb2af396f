"""TF-IDF. Imported only on use, since it needs scikit-learn."""

from fastmlp.text._tfidf.vectorizer import TfidfVectorizer

__all__ = ["TfidfVectorizer"]
