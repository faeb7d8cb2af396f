"""Writes an input's rows with answers added."""
