"""Chooses and builds what a text model reads: n-grams, terms, columns and embeddings."""
