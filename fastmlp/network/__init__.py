"""One network engine, and the estimators that are configurations of it."""

__all__: list[str] = []
