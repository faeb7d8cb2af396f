"""TF-IDF. Only the vectorizer needs scikit-learn and SciPy."""
