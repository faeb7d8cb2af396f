"""A saved text model or tagger, opened only to predict."""

from typing import Any, Self

from fastmlp._checks import check_choice, check_integer
from fastmlp._cores import count_jobs
from fastmlp.io._text import PathLike
from fastmlp.tasks._predictor import BasePredictor, LabelPredictor, ValuePredictor
from fastmlp.tasks._predictor_file import load_predictor, restore, to_plain
from fastmlp.tasks._reading import read_sentences, read_texts
from fastmlp.tasks._tag_predictor import Span, TagPredictor, Token, tokens_in

_MODELS = {"classify": "TextClassifier", "regress": "TextRegressor", "tag": "WindowTagger"}


class Predictor:
    """Serves a saved `TextClassifier`, `TextRegressor` or `WindowTagger`. `load` makes one.

    It has that model's prediction methods and gives the same answers, but imports neither
    scikit-learn nor SciPy. Any number of threads may use it.

    Attributes
    ----------
    task : {"classify", "regress", "tag"}
        Which of the three it serves.
    classes_ : ndarray
        A classifier's labels, or a tagger's tags.
    origin_ : dict
        The columns that the model was trained on, if it was trained on a file.
    n_jobs : int or None
        Threads for each call. None means one, and -1 every usable core.
    """

    def __init__(
        self, model: BasePredictor[Any, Any], origin: dict[str, Any], n_jobs: int | None
    ) -> None:
        self._model, self.task, self.origin_, self.n_jobs = model, model.task, origin, n_jobs

    @classmethod
    def load(cls, path: PathLike, mmap: str | None = None, n_jobs: int | None = None) -> Self:
        """Open a model file. Nothing in it is run as code.

        Parameters
        ----------
        path : str or path-like
            A file that a text model's or tagger's ``save`` wrote.
        mmap : {None, "r"}, default=None
            "r" maps the weights rather than copying them, so processes share them. The file is
            still read once, to verify its checksum.
        n_jobs : int, optional
            Threads for each call.

        Returns
        -------
        Predictor

        Raises
        ------
        ValueError
            If the file is damaged, holds another kind of model, or is from a newer release.
        """
        count_jobs(n_jobs)
        model, fitted = load_predictor(path, check_choice("mmap", mmap, (None, "r")))
        return cls(model, fitted.get("origin_", {}), n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        return {"_predictor": to_plain(self._model), "origin_": self.origin_, "n_jobs": self.n_jobs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._model = restore(state)["_predictor"]
        self.task, self.origin_, self.n_jobs = self._model.task, state["origin_"], state["n_jobs"]

    def __fastmlp_predictor__(self) -> Any:
        """Give the model to the package's commands, without making it public."""
        return self._model

    def _lacks(self, name: str) -> AttributeError:
        return AttributeError(f"this Predictor serves a {_MODELS[self.task]}, which has no {name}")

    def _texts(self, texts: Any) -> list[str]:
        return read_texts(texts, origin=self.origin_)

    def _inputs(self, inputs: Any) -> list[Any]:
        return read_sentences(inputs, "sentences") if self.task == "tag" else self._texts(inputs)

    def _with_confidence(self, name: str) -> LabelPredictor | TagPredictor:
        if not isinstance(self._model, LabelPredictor | TagPredictor):
            raise self._lacks(name)
        return self._model

    def _classifier(self, name: str) -> LabelPredictor:
        if not isinstance(self._model, LabelPredictor):
            raise self._lacks(name)
        return self._model

    @property
    def classes_(self) -> Any:
        """The labels or tags, in order."""
        if self.task == "regress":
            raise self._lacks("classes_")
        return self._model.decoder.classes

    def predict(self, inputs: Any, *, min_confidence: float | None = None) -> Any:
        """Give the model's answers.

        Parameters
        ----------
        inputs : iterable of str, or of list of str
            Texts, or for a tagger each sentence's tokens.
        min_confidence : float, optional
            As a classifier's or tagger's ``predict`` takes it.

        Returns
        -------
        ndarray or list of list
            Labels, numbers or tags, in the form that was fitted.
        """
        if min_confidence is None:
            return self._model.predict(self._inputs(inputs), self.n_jobs)
        model = self._with_confidence("min_confidence")
        return model.predict(self._inputs(inputs), self.n_jobs, min_confidence)

    def predict_proba(self, texts: Any) -> Any:
        """Estimate the probability of each of a classifier's labels, or of a tagger's tags.

        Parameters
        ----------
        texts : iterable of str, or of list of str
            Texts, or for a tagger each sentence's tokens.

        Returns
        -------
        ndarray of shape (n_texts, n_classes), or list of ndarray of shape (n_tokens, n_classes)
            Columns are in the order of ``classes_``.
        """
        model = self._with_confidence("predict_proba")
        return model.probabilities(self._inputs(texts), self.n_jobs)

    def predict_top_k(self, texts: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """Find each text's likeliest labels, with a classifier.

        Parameters
        ----------
        texts : iterable of str
            The texts.
        k : int, default=3
            How many labels, at most.

        Returns
        -------
        list of list of (label, probability)
            The likeliest first.
        """
        model = self._classifier("predict_top_k")
        return model.ranked(self._texts(texts), check_integer("k", k, 1), self.n_jobs)

    def explain(self, text: str, *which: Any, **options: Any) -> list[tuple[str, float]]:
        """Find the words that moved a classifier's or regressor's prediction most.

        Parameters
        ----------
        text : str
            One text.
        *which, **options
            The `label` or `target`, and `top`, as that model's ``explain`` takes them.

        Returns
        -------
        list of (str, float)
            Each word and its effect. The largest comes first.
        """
        if not isinstance(self._model, LabelPredictor | ValuePredictor):
            raise self._lacks("explain")
        options["n_jobs"] = self.n_jobs
        return self._model.explain(read_texts([text])[0], *which, **options)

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
        if not isinstance(self._model, TagPredictor):
            raise self._lacks("tokenize")
        return tokens_in(text, self._model.featurizer.tokenizer())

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
        if not isinstance(self._model, TagPredictor):
            raise self._lacks("extract")
        return self._model.extract(read_texts([text]), self.n_jobs, min_confidence)[0]
