"""The interface of fastText's Python binding."""
