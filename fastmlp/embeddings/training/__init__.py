"""Choosing a vocabulary, and training its weights."""
