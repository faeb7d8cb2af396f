"""The jobs that train, search, score and convert word vectors."""
