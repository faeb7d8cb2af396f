"""The module paths of gensim, and the small functions that its scripts use."""
