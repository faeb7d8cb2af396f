"""The names that programs import from the module of this name in fastText's binding."""

from fastmlp.fasttext._arguments import check_string, loss_name, model_name
from fastmlp.fasttext._model import _FastText
from fastmlp.fasttext._supervised import train_supervised
from fastmlp.fasttext._unsupervised import train_unsupervised
from fastmlp.inference._fasttext_dictionary import BEGIN_WORD, END_WORD
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_text import END_OF_LINE, as_utf8, tokens_of

__all__ = [
    "BOW",
    "EOS",
    "EOW",
    "_FastText",
    "load_model",
    "loss_name",
    "model_name",
    "tokenize",
    "train_supervised",
    "train_unsupervised",
]

EOS = END_OF_LINE
BOW = BEGIN_WORD
EOW = END_WORD


def load_model(path: PathLike, *, n_jobs: int | None = None, mmap: bool | None = None) -> _FastText:
    """Open a .bin or .ftz file of fastText's, or a saved `fastmlp.TextClassifier`.

    Parameters
    ----------
    path : str or path-like
        A classifier, or word vectors. A file of fastText's may be compressed.
    n_jobs : int, optional
        Threads for a list of texts, and for ``test``. None means one, and -1 every usable core.
    mmap : bool, optional
        Whether to map the weights rather than copy them, so that processes share them. By default
        they are copied. Overwriting a mapped file in place can end the process.

    Returns
    -------
    _FastText
        The model.

    Raises
    ------
    ValueError
        If the file is not such a model, is cut short or inconsistent, or holds nan or infinity.
    """
    return _FastText(path, n_jobs=n_jobs, mmap=mmap)


def tokenize(text: str) -> list[str]:
    """Split a text as fastText does, at ASCII spaces.

    Parameters
    ----------
    text : str
        Any number of lines.

    Returns
    -------
    list of str
        The tokens, with "</s>" for each line feed.
    """
    tokens = tokens_of(as_utf8(check_string("text", text)))
    return [token.decode("utf-8", "surrogatepass") for token in tokens]
