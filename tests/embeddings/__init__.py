"""Word2Vec, FastText, Doc2Vec and phrases."""
