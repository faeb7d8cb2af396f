"""Benchmarks. Run them from the repository root; docs/benchmarks.md says how."""
