"""Trains and compresses fastText's classifiers."""
