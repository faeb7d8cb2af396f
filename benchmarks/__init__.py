"""Benchmarks. Run them from the repository root; docs/reference/benchmarks.md says how."""
