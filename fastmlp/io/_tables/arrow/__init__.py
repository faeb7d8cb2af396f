"""Parquet and Arrow files as tables."""
