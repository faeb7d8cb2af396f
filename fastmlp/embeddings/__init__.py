"""Training and using word vectors."""

__all__: list[str] = []
