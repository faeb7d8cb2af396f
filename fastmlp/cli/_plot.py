"""Checks an option that draws."""

from importlib.util import find_spec


def check_drawing(flag: str, path: str) -> None:
    """Raise whatever would stop a drawing from being written, before the long work."""
    from fastmlp.io._replace import check_writable

    if not find_spec("matplotlib"):
        raise ModuleNotFoundError(f"{flag} needs the plot extra, or pip install matplotlib")
    check_writable(path)
