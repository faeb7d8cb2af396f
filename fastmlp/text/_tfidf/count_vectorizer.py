"""The vectorizer of counts, which the TF-IDF vectorizer builds on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text as sklearn_text

from fastmlp._native.tfidf import Rows
from fastmlp._util.checks import check_integer, warn
from fastmlp._util.cores import count_jobs
from fastmlp._util.public import document
from fastmlp._util.signals import exclusively
from fastmlp.io._formats.model_file import Saveable, Tensors, check_known, pack_json, unpack_keys
from fastmlp.text._tfidf import counting
from fastmlp.text._tfidf.analysis import Analysis, compose, split_words, then_compose
from fastmlp.text._tfidf.terms import TermDict, Terms

SKLEARN_PATTERN = r"(?u)\b\w\w+\b"
# Methods that subclasses of scikit-learn's vectorizer override to change the analysis.
ANALYZER_HOOKS = ("build_analyzer", "_word_ngrams", "_char_ngrams", "_char_wb_ngrams")
HOOKS = (*ANALYZER_HOOKS, "build_preprocessor", "build_tokenizer", "get_stop_words", "decode")
_CONSTRAINTS = sklearn_text.CountVectorizer._parameter_constraints  # noqa: SLF001
SHARED_DOCS = {
    "parameters": """\
input : {"content", "filename", "file"}, default="content"
    Whether a document is text, the name of a file, or an open file.
encoding : str, default="utf-8"
    For documents that are bytes or files.
decode_error : {"strict", "ignore", "replace"}, default="strict"
    What to do with bytes that are invalid in that encoding.
strip_accents : {"ascii", "unicode"} or callable, optional
    Decompose characters, then drop all that is not ASCII, or only the combining marks.
lowercase : bool, default=True
    Whether to lower-case the text first.
preprocessor : callable, optional
    Takes the place of `lowercase` and `strip_accents`.
tokenizer : callable, optional
    Splits the preprocessed text, for the word analyzer.
analyzer : {"word", "char", "char_wb"} or callable, default="word"
    N-grams of words, of characters, or of characters inside words. A callable takes a
    document and returns its terms, which are strings or integers.
stop_words : "english" or list, optional
    Words dropped before word n-grams form.
token_pattern : str, optional
    A regular expression for a token. By default, two or more letters, numbers, underscores
    and combining marks.
ngram_range : (int, int), default=(1, 1)
    The shortest and longest n-grams.
max_df, min_df : float or int, default=1.0 and 1
    Keep terms that are in this range of documents: a fraction if float, a count if int.
max_features : int, optional
    Keep only this many of the most frequent terms. Ties go to the term that sorts first.
vocabulary : mapping or iterable, optional
    Fixed terms, with or in the order of their columns.
binary : bool, default=False
    Whether a term counts once in a document, however often it occurs."""
}


@dataclass
class FittedTerms:
    """The terms and their weights. `vocabulary` is built on first use, and users may edit it."""

    table: Terms | None = None
    idf: NDArray[Any] | None = None
    vocabulary: TermDict | None = None

    def terms(self) -> Terms:
        if self.table is None:
            raise NotFittedError("this vectorizer is not fitted; call fit first")
        if self.vocabulary is not None and self.vocabulary.edited:
            self.table, self.vocabulary.edited = _ordered_terms(self.vocabulary), False
        return self.table

    def check(self, idf: ArrayLike | None) -> None:
        if idf is not None and self.table and np.shape(idf) != (len(self.terms()),):
            raise ValueError(f"idf_ has shape {np.shape(idf)}, for {len(self.table)} terms")


# A subclass, so that code which checks for scikit-learn's class or overrides its hooks works.
@document(SHARED_DOCS)
@dataclass(repr=False, eq=False, kw_only=True)
class CountVectorizer(Saveable, sklearn_text.CountVectorizer):  # type: ignore[misc]
    r"""Turn documents into a sparse matrix of their terms' counts, in compiled code.

    Arguments, attributes and output are scikit-learn's, with one difference: by default a combining
    mark stays in its word, and composed and decomposed text give the same terms. For scikit-learn's
    exact behaviour, pass its ``token_pattern=r"(?u)\b\w\w+\b"``, which is as fast.

    Parameters
    ----------
    {parameters}
    dtype : dtype, default=numpy.int64
        The type of the matrix.
    n_jobs : int, optional
        Threads. None means one, and -1 every usable core. The result is the same for any number.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term.
    fixed_vocabulary_ : bool
        Whether `vocabulary` was given.

    Examples
    --------
    >>> CountVectorizer().fit_transform(["The cat, the dog.", "A dog."]).toarray().tolist()
    [[1, 1, 2], [0, 1, 0]]
    """

    input: str = "content"
    encoding: str = "utf-8"
    decode_error: str = "strict"
    strip_accents: str | Callable[[str], str] | None = None
    lowercase: bool = True
    preprocessor: Callable[[Any], Any] | None = None
    tokenizer: Callable[[Any], Iterable[str]] | None = None
    analyzer: str | Callable[[Any], Iterable[str | int]] = "word"
    stop_words: str | list[str] | None = None
    token_pattern: str | None = None
    ngram_range: tuple[int, int] = (1, 1)
    max_df: float = 1.0
    min_df: float = 1
    max_features: int | None = None
    vocabulary: Mapping[Any, int] | Iterable[Any] | None = None
    binary: bool = False
    dtype: Any = np.int64
    n_jobs: int | None = None

    _saved_as = "CountVectorizer"
    _parameter_constraints: ClassVar[dict[str, Any]] = {**_CONSTRAINTS, "n_jobs": "no_validation"}
    # A fit replaces this in one step, and each call reads it once.
    _fitted = FittedTerms()

    def fit(self, raw_documents: Iterable[Any], y: object = None) -> Self:
        """Learn the terms, holding the vocabulary but not the documents.

        Parameters
        ----------
        raw_documents : iterable
            Read once.
        y : ignored
            There for pipelines.

        Returns
        -------
        self
        """
        with exclusively(self, "fit"):
            self._fit(raw_documents, keep_rows=False)
        return self

    def fit_transform(self, raw_documents: Iterable[Any], y: object = None) -> Any:
        """Learn the terms, and return the documents' matrix.

        Parameters
        ----------
        raw_documents : iterable
            Read once.
        y : ignored
            There for pipelines.

        Returns
        -------
        CSR matrix of shape (n_documents, n_terms)
            With sorted indices.
        """
        with exclusively(self, "fit"):
            return self._matrix(self._fit(raw_documents, keep_rows=True), self._fitted)

    def transform(self, raw_documents: Iterable[Any]) -> Any:
        """Return the documents' matrix. Several threads may call this at once.

        Parameters
        ----------
        raw_documents : iterable
            Read once. Unknown terms are skipped.

        Returns
        -------
        CSR matrix of shape (n_documents, n_terms)
            With sorted indices.
        """
        fitted = self._for_transform()
        terms, workers = fitted.terms(), count_jobs(self.n_jobs)
        rows: list[Rows] = []
        counting.count_terms(self._analysis(), raw_documents, terms, workers, rows.append)
        return self._matrix(rows, fitted)

    def _for_transform(self) -> FittedTerms:
        """Return the fit. A fixed vocabulary needs none."""
        if self._fitted.table is None and self.vocabulary is not None:
            self._fitted, self.fixed_vocabulary_ = FittedTerms(self._fixed_terms()), True
        return self._fitted

    def _fit(self, documents: Iterable[Any], keep_rows: bool) -> list[Rows]:
        analysis, workers = self._analysis(), count_jobs(self.n_jobs)
        self._warn_for_unused_params()
        self.build_analyzer()  # warns of stop words that the tokenizer could never produce
        if self.vocabulary is None:
            pruning = counting.Pruning(self.min_df, self.max_df, self.max_features, self.binary)
            counted = counting.learn_terms(analysis, documents, pruning, workers, keep_rows)
        else:
            terms = self._fixed_terms()
            self._warn_of_capitals(terms)
            counted = counting.fit_terms(analysis, documents, terms, workers, keep_rows)

        # Nothing is set before this, so a failed fit leaves the earlier one whole.
        self._fitted = FittedTerms(counted.terms, self._idf_for(counted))
        self.fixed_vocabulary_ = self.vocabulary is not None
        return counted.rows

    def _has_custom_analysis(self) -> bool:
        return callable(self.analyzer) or bool(self._overridden())

    def _fixed_terms(self) -> Terms:
        """Return the terms of `vocabulary`, refusing any that composing the text would hide."""
        terms = _ordered_terms(self.vocabulary)
        if self._composes() and not self._has_custom_analysis():
            for term in map(str, terms.to_list()):
                if term != compose(term):
                    raise ValueError(
                        f"the vocabulary's {term!a} can never match, since text is put in form "
                        "NFC; apply unicodedata.normalize('NFC', term) to the vocabulary, or pass "
                        f"token_pattern=r'{SKLEARN_PATTERN}' to leave the text as it is"
                    )
        return terms

    def _warn_of_capitals(self, terms: Terms) -> None:
        """Warn, as scikit-learn does, of a fixed term whose column will always be zero."""
        if not self.lowercase or self.preprocessor is not None or self._has_custom_analysis():
            return
        for term in map(str, terms.to_list()):
            if term != term.lower():
                return warn(f"the vocabulary's {term!r} can never match, since lowercase=True")

    def _idf_for(self, counted: counting.Counted) -> NDArray[Any] | None:
        return None

    def _arrays(self, batches: list[Rows], fitted: FittedTerms) -> counting.CsrArrays:
        def weigh(rows: Rows, columns: NDArray[np.int32], values: NDArray[Any]) -> None:
            rows.weigh(columns, values, None, self.binary, False, None)

        dtype, workers = np.dtype(self.dtype), count_jobs(self.n_jobs)
        starts, columns, counts = counting.to_arrays(batches, np.float64, workers, weigh)
        if dtype.kind in "iu" and (most := counts.max(initial=0)) > np.iinfo(dtype).max:
            raise ValueError(f"a term occurs {most:,.0f} times, which dtype={dtype} cannot hold")
        return starts, columns, counts.astype(dtype, copy=False)

    def _matrix(self, batches: list[Rows], fitted: FittedTerms) -> Any:
        starts, columns, values = self._arrays(batches, fitted)
        indptr = starts.astype(np.int32 if len(values) < 1 << 31 else np.int64)
        matrix = csr_type()((values, columns, indptr), shape=(len(indptr) - 1, len(fitted.terms())))
        matrix.has_canonical_format = True
        return matrix

    def _overridden(self) -> set[str]:
        methods = {name: getattr(getattr(self, name), "__func__", None) for name in HOOKS}
        return {name for name in HOOKS if methods[name] is not getattr(CountVectorizer, name)}

    def _analysis(self) -> Analysis:
        self._validate_params()  # for transform too, since set_params may follow fit
        if np.shape(self.ngram_range) != (2,):
            raise ValueError(f"ngram_range must be (shortest, longest), not {self.ngram_range!r}")
        shortest = check_integer("the start of ngram_range", self.ngram_range[0], 1)
        check_integer("the end of ngram_range", self.ngram_range[1], shortest)
        overridden = self._overridden()
        if callable(self.analyzer) or not overridden.isdisjoint(ANALYZER_HOOKS):
            return Analysis("word", (1, 1), [self.build_analyzer()], True, takes_any_object=True)
        custom_pattern = self.token_pattern not in (None, SKLEARN_PATTERN)
        custom_tokenizer = self.tokenizer is not None or "build_tokenizer" in overridden
        custom_tokens = self.analyzer == "word" and (custom_pattern or custom_tokenizer)
        custom_text = self.preprocessor is not None or callable(self.strip_accents)
        custom_text |= "build_preprocessor" in overridden
        any_object = custom_text or "decode" in overridden or self.input != "content"
        steps = [self.decode]
        if custom_text or custom_tokens:
            steps.append(self.build_preprocessor())
        if custom_tokens:
            steps.append(self.build_tokenizer())
        if custom_tokens and self.ngram_range[1] > 1:
            steps.append(_only_strings)
        return Analysis(
            self.analyzer,
            self.ngram_range,
            steps,
            tokenized=custom_tokens,
            takes_any_object=any_object or (custom_tokens and not self.lowercase),
            stop_words=self.get_stop_words() if self.analyzer == "word" else None,
            lower=bool(self.lowercase) and not custom_text,
            accents=None if custom_text or callable(self.strip_accents) else self.strip_accents,
            compose=self.token_pattern is None and not custom_text,  # or the preprocessor does
            whole_words=self.token_pattern is None,
        )

    def _composes(self) -> bool:
        """Return whether text is put in form NFC. Stripping accents normalises it already."""
        custom_tokens = self.analyzer == "word" and (
            self.tokenizer is not None or "build_tokenizer" in self._overridden()
        )
        strips = self.preprocessor is None and isinstance(self.strip_accents, str)
        return self.token_pattern is None and not custom_tokens and not strips

    def build_preprocessor(self) -> Callable[[Any], Any]:
        """Return the function that is applied to text before it is split."""
        preprocess: Callable[[Any], Any] = super().build_preprocessor()
        return partial(then_compose, preprocess) if self._composes() else preprocess

    def get_stop_words(self) -> frozenset[str] | None:
        """Return the stop words, with their composed forms if text is composed."""
        words: frozenset[str] | None = super().get_stop_words()
        if words and not isinstance(self.stop_words, str) and self._composes():
            return words | frozenset(map(compose, words))
        return words

    def build_tokenizer(self) -> Callable[[str], Iterable[str]]:
        """Return the function that splits text into tokens."""
        if self.tokenizer is None and self.token_pattern is None:
            return split_words
        tokenize: Callable[[str], Iterable[str]] = super().build_tokenizer()
        return tokenize

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted.table is not None

    @property
    def vocabulary_(self) -> dict[str | int, int]:
        """The column of each term. Built on first use, since fitting and transforming need none."""
        fitted = self._fitted
        if fitted.vocabulary is None:
            terms = fitted.terms().to_list()
            fitted.vocabulary = TermDict(zip(terms, range(len(terms)), strict=True))
        return fitted.vocabulary

    @vocabulary_.setter
    def vocabulary_(self, vocabulary: Mapping[str | int, int]) -> None:
        self._fitted = FittedTerms(_ordered_terms(vocabulary), self._fitted.idf)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the term of each column.

        Parameters
        ----------
        input_features : ignored
            There for pipelines.

        Returns
        -------
        ndarray of str objects
        """
        return np.array(self._for_transform().terms().to_list(), object)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        fitted = state.pop("_fitted", self._fitted)
        # The state is plain data, since skops cannot save the compiled table.
        terms = None if fitted.table is None else fitted.terms().to_list()
        return state | {"_terms": terms, "_idf": fitted.idf}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop("_vocabulary", None)  # always None, in earlier releases' pickles
        terms = state.pop("_terms", None)
        if isinstance(terms, list):  # Earlier releases' pickles hold the table itself.
            terms = Terms.from_list(terms)
        self._fitted = FittedTerms(terms, state.pop("_idf", None))
        super().__setstate__(state)

    @classmethod
    def _setting_names(cls) -> list[str]:
        return [field.name for field in fields(cls._library_class())]

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        fitted = self._fitted
        fitted.check(fitted.idf)
        tensors: Tensors = {"terms": pack_json(fitted.terms().to_list())}
        if fitted.idf is not None:
            tensors["idf"] = fitted.idf
        settings = {name: getattr(self, name) for name in self._setting_names()}
        settings |= {"dtype": np.dtype(self.dtype).name, "vocabulary": self.vocabulary is not None}
        if code := {name for name in settings if callable(settings[name])} | self._overridden():
            raise ValueError(f"a model file holds no code, and {min(code)} is your own; use pickle")
        return {"settings": settings}, tensors

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        settings, terms = state["settings"], unpack_keys(tensors["terms"])
        check_known([*state, *tensors], ("settings", "terms", "idf"), "part")
        check_known(settings, cls._setting_names(), "setting")
        settings["dtype"] = np.dtype(settings["dtype"]).type
        settings["ngram_range"] = tuple(settings["ngram_range"])
        settings["vocabulary"] = terms if settings["vocabulary"] else None
        loaded: Self = cls.__new__(cls)  # a subclass's constructor may take other arguments
        cls._library_class().__init__(loaded, **settings)
        loaded._fitted = FittedTerms(Terms.from_list(terms), tensors.get("idf"))
        loaded.fixed_vocabulary_ = loaded.vocabulary is not None
        loaded._fitted.check(loaded._fitted.idf)
        return loaded


def csr_type() -> Any:
    """Return the kind of sparse matrix that scikit-learn is set to give."""
    as_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array if as_array else sparse.csr_matrix


def _only_strings(tokens: Iterable[Any]) -> list[str]:
    strings = list(tokens)
    if not all(isinstance(token, str) for token in strings):
        raise TypeError("n-grams need a tokenizer that returns strings")
    return strings


def _ordered_terms(vocabulary: Any) -> Terms:
    """Check a vocabulary as scikit-learn does, and return its terms."""
    names = sklearn_text.CountVectorizer(vocabulary=vocabulary).get_feature_names_out()
    return Terms.from_list(names.tolist())
