"""The small shared helpers."""
