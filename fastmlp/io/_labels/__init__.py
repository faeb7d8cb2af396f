"""Texts with labels or numbers, in tables, fastText lines and folders."""
