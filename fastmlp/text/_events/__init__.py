"""Turns a log with one event in each row into a sequence of items for each group."""
