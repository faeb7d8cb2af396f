"""The binding's train_supervised."""

from typing import Any, NoReturn


def train_supervised(*arguments: Any, **options: Any) -> NoReturn:
    """Refuse to train, and name the class that does.

    Raises
    ------
    NotImplementedError
        Always. `fastmlp.TextClassifier` trains on the same files.
    """
    raise NotImplementedError(
        "fastmlp.fasttext only uses trained models; to train a classifier on the same file, call "
        "fastmlp.TextClassifier().fit_file(path)"
    )
