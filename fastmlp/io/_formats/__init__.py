"""The files of models and vectors: our own, and those of other libraries."""
