"""Turning text into word ids."""

__all__: list[str] = []
