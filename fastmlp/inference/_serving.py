"""The public front of a fitted model. The estimators predict through it too."""

from typing import Any, Self

from fastmlp._util.checks import check_choice, check_flag, check_integer
from fastmlp._util.cores import count_jobs
from fastmlp._util.public import public
from fastmlp.data._inputs import read_one
from fastmlp.inference._predictor import BasePredictor, NetworkPredictor, Span, Token, tokens_in
from fastmlp.inference._predictor_file import load_predictor, restore, to_plain
from fastmlp.io._files.text import PathLike


@public
class Predictor:
    """Serves a `TextClassifier`, a `TextRegressor`, a `WindowTagger` or a fastText classifier.

    `load` makes one, and a fitted model has one as ``predictor_``. It has that model's prediction
    methods and gives the same answers, but imports neither scikit-learn nor SciPy. Any number of
    threads may use it. Texts that pyarrow, polars or pandas hold in Arrow's form are read in place.

    Attributes
    ----------
    task : {"classify", "regress", "tag"}
        What the model does.
    classes_ : ndarray
        A classifier's labels, or a tagger's tags.
    origin_ : dict
        The columns that the model was trained on, if it was trained on a table or a frame.
    n_jobs : int or None
        Threads for each call. None means one, and -1 every usable core.
    """

    def __init__(self, model: BasePredictor, origin: dict[str, Any], n_jobs: int | None) -> None:
        self.model = model  # The package's workflows take this. It is not for users.
        self.task = model.task
        self.origin_ = origin
        self.n_jobs = n_jobs
        self._reference: tuple[Any, ...] | None = None  # to its file, if it is shared

    @classmethod
    def load(
        cls,
        path: PathLike,
        mmap: str | None = None,
        n_jobs: int | None = None,
        *,
        shared: bool = False,
    ) -> Self:
        """Open a model file. Nothing in it is run as code.

        Parameters
        ----------
        path : str or path-like
            A file that a text model's or tagger's ``save`` wrote, or a fastText classifier.
        mmap : {None, "r"}, default=None
            "r" maps the weights rather than copying them, so processes share them. The file is
            still read once, to verify its checksum.
        n_jobs : int, optional
            Threads for each call.
        shared : bool, default=False
            Whether workers can read the file at the same path. A pickle then holds only that path
            and a checksum, and each process loads the model once and keeps it. Otherwise a pickle
            holds the whole model, and so is the one to store.

        Returns
        -------
        Predictor

        Raises
        ------
        ValueError
            If the file is damaged, holds another kind of model, or is from a newer release.
        """
        count_jobs(n_jobs)
        check_choice("mmap", mmap, (None, "r"))
        if not check_flag("shared", shared):
            model, fitted = load_predictor(path, mmap)
            return cls(model, fitted.get("origin_", {}), n_jobs)
        # Only a process that shares a model loads this.
        from fastmlp.inference._sharing import load_once

        loaded = load_once(path, mmap)
        self = cls(loaded.model, dict(loaded.origin), n_jobs)
        self._reference = tuple(loaded.reference)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = {"origin_": self.origin_, "n_jobs": self.n_jobs}
        if self._reference:
            return state | {"reference": self._reference}
        if isinstance(self.model, NetworkPredictor):
            return state | {"_predictor": to_plain(self.model)}
        return state | {"model": self.model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._reference = state.get("reference")
        if self._reference:
            from fastmlp.inference._sharing import Reference, follow

            self.model = follow(Reference(*self._reference)).model
        else:
            self.model = state.get("model") or restore(state)["_predictor"]
        self.task = self.model.task
        self.origin_ = state["origin_"]
        self.n_jobs = state["n_jobs"]

    def _read(self, inputs: Any) -> Any:
        return self.model.read(inputs, self.origin_)

    @property
    def classes_(self) -> Any:
        """The labels or tags, in order."""
        return self.model.classes

    def predict(self, inputs: Any, *, min_confidence: Any = None) -> Any:
        """Give the model's answers.

        Parameters
        ----------
        inputs : iterable of str, or of list of str
            Texts, or for a tagger each sentence's tokens. A model with columns beside its text
            takes a data frame, a dict of columns, a list of dicts, or a dict for one row.
        min_confidence : float or dict, optional
            As a classifier's or tagger's ``predict`` takes it.

        Returns
        -------
        ndarray or list of list
            Labels, numbers or tags, in the form that was fitted.
        """
        return self.model.predict(self._read(inputs), self.n_jobs, min_confidence)

    def predict_proba(self, texts: Any) -> Any:
        """Estimate the probability of each of a classifier's labels, or of a tagger's tags.

        Parameters
        ----------
        texts : iterable of str, or of list of str
            As `predict` takes them.

        Returns
        -------
        ndarray of shape (n_texts, n_classes), or list of ndarray of shape (n_tokens, n_classes)
            Columns are in the order of ``classes_``.
        """
        return self.model.probabilities(self._read(texts), self.n_jobs)

    def decision_function(self, texts: Any) -> Any:
        """Return the scores from which a `TextClassifier`'s labels and probabilities follow.

        Parameters
        ----------
        texts : iterable of str
            As `predict` takes them.

        Returns
        -------
        ndarray of shape (n_texts,) for two classes, and otherwise (n_texts, n_classes)
            As that model's ``decision_function`` gives them.
        """
        return self.model.decisions(self._read(texts), self.n_jobs)

    def hidden_activations(self, inputs: Any, layer: int = -1) -> Any:
        """Return a hidden layer's outputs, with a text model or a tagger.

        Parameters
        ----------
        inputs : iterable of str, or of list of str
            As `predict` takes them.
        layer : int, default=-1
            An index into `hidden_layer_sizes`: 0 is the first hidden layer, and -1 the last.

        Returns
        -------
        ndarray of shape (n_texts, n_units), or list of ndarray of shape (n_tokens, n_units)
        """
        return self.model.hidden_activations(self._read(inputs), layer, self.n_jobs)

    def predict_top_k(self, texts: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """Find each text's likeliest labels, with a classifier.

        Parameters
        ----------
        texts : iterable of str
            As `predict` takes them.
        k : int, default=3
            How many labels, at most.

        Returns
        -------
        list of list of (label, probability)
            The likeliest first.
        """
        return self.model.ranked(self._read(texts), check_integer("k", k, 1), self.n_jobs)

    def explain(
        self, text: Any, label: Any = None, top: int = 10, *, target: int | None = None
    ) -> list[tuple[str, float]]:
        """Find the words that moved a classifier's or regressor's prediction most.

        Parameters
        ----------
        text : str or dict
            One text, or one row if the model has columns beside its text.
        label, top, target : optional
            As that model's ``explain`` takes them.

        Returns
        -------
        list of (str, float)
            Each word, or column as "[name]", and its effect. The largest comes first.
        """
        which = label if target is None else target
        return self.model.explain(read_one(text, self.origin_), which, top, self.n_jobs)

    def tokenize(self, text: str) -> list[list[Token]]:
        """Cut a raw text as a tagger's `extract` does.

        Parameters
        ----------
        text : str
            Any number of sentences.

        Returns
        -------
        list of list of Token
            Each sentence's named tuples of `text`, and the character offsets `start` and `end`.
        """
        return tokens_in(text, self.model.tokenizer())

    def extract(self, text: str, *, min_confidence: float | None = None) -> list[Span]:
        """Find the labelled spans of a raw text, with a tagger.

        Parameters
        ----------
        text : str
            Any number of sentences.
        min_confidence : float, optional
            As the tagger's ``extract`` takes it.

        Returns
        -------
        list of Span
            Named tuples of `text`, `label`, and the character offsets `start` and `end`. Each also
            has the attribute `confidence`.
        """
        if not isinstance(text, str):
            raise TypeError(f"extract takes one string, not a {type(text).__name__}")
        return self.model.extract([text], self.n_jobs, min_confidence)[0]
