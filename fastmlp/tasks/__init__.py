"""Models of raw text and of tokens, each a configuration of the network, and their reports."""

__all__: list[str] = []
