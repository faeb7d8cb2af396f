"""Finds a pretrained model's files, in a folder or on the Hugging Face Hub."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from fastmlp._util.display import shows_progress


def pretrained_library(module: str) -> Any:
    """Import a module of the `pretrained` extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            "pretrained models need the pretrained extra, or pip install tokenizers huggingface_hub"
        ) from error


def fetch(name: str, files: list[str]) -> Path:
    """Return a folder that has those of the files that the model has."""
    if os.path.isdir(name):
        return Path(name)
    hub, errors = map(pretrained_library, ("huggingface_hub", "huggingface_hub.errors"))

    class Bar(pretrained_library("huggingface_hub.utils").tqdm):  # type: ignore[misc]
        # The Hub would draw its count of files into a log too, even when all are in the cache.
        def __init__(self, *arguments: Any, **options: Any) -> None:
            hidden = {} if shows_progress() else {"disable": True}
            super().__init__(*arguments, **options | hidden)

    try:
        return Path(hub.snapshot_download(name, allow_patterns=files, tqdm_class=Bar))
    except errors.RepositoryNotFoundError as error:
        raise FileNotFoundError(
            f"{name} is neither a folder nor a model on the Hugging Face Hub; if it is private or "
            "gated, set HF_TOKEN"
        ) from error
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        raise ConnectionError(
            f"{name} is not a folder or in the cache, and the Hugging Face Hub refused it or could "
            "not be reached; check the name and the network"
        ) from error


def json_in(path: Path, kind: type = dict) -> Any:
    """Return the dict, or the list, in a JSON file."""
    what = "object" if kind is dict else "list"
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its {path.name} is not a JSON {what} ({error})") from None
    if not isinstance(found, kind):
        raise ValueError(f"its {path.name} is not a JSON {what}")
    return found
