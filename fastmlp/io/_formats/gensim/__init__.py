"""Reads what gensim 4 saved, without gensim, and without running anything in the file."""
