"""Labelled data: one parser of labels and targets, and the texts that a fit reads."""
