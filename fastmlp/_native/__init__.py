"""Compiled modules: they check buffers, release the GIL and drive the C code."""
