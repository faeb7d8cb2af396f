"""Dividing an epoch among threads and MPI ranks, and merging their results."""
