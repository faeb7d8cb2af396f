"""Finds the words nearest to a word or an analogy, and draws them."""

import re
import warnings
from collections.abc import Container, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from fastmlp._util.display import check_drawing
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.io._files.paths import check_outputs
from fastmlp.io._files.replace import replacing
from fastmlp.io._formats.model_file import is_model_file, saved_state
from fastmlp.text._corpus import Corpus

SignedKeys = list[tuple[str | int, int]]

_SIGNS = {"+": 1, "-": -1, "\u2212": -1}


def similar(
    vectors: str,
    words: str | Sequence[str],
    *,
    topn: int = 10,
    restrict_vocab: int | None = None,
    plot: str | None = None,
    encoding: str = "utf-8",
) -> list[dict[str, Any]]:
    """Search a file for the nearest words to a query such as "king - man + woman"."""
    if plot:
        if Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"end {plot} in .png, .svg or .pdf")
        check_drawing("--plot")
        check_outputs([plot], models=[vectors])
    query = [words] if isinstance(words, str) else list(words)
    wv = open_vectors(vectors, encoding)
    terms = _tokenized(_terms(query, wv.key_to_index), wv.key_to_index, vectors)
    nearest = wv.most_similar(terms, topn=topn, restrict_vocab=restrict_vocab)
    if plot:
        _plot(plot, wv, terms, topn, restrict_vocab)
    return [{"word": key, "similarity": cosine} for key, cosine in nearest]


def _terms(words: list[str], keys: Container[str | int]) -> SignedKeys:
    """Return the query's keys with their signs. The whole query may be one string."""
    if len(words) == 1 and words[0] not in keys and _SIGNS.keys() & words[0].split():
        words = words[0].split()
    terms: SignedKeys = []
    sign = None
    for word in words:
        if word in _SIGNS and sign is None and len(words) > 1:
            sign = _SIGNS[word]
            continue
        number = word not in keys and re.fullmatch("-?[0-9]{1,19}", word) and int(word) in keys
        terms.append((int(word) if number else word, sign or 1))
        sign = None
    if sign:
        raise ValueError(f"a word must follow the last {words[-1]}")
    return terms


def _tokenized(terms: SignedKeys, keys: Container[str | int], path: str) -> SignedKeys:
    """Tokenize the unknown words, if the file is a model that was trained on tokenized text."""
    if all(word in keys for word, _ in terms) or not is_model_file(path):
        return terms
    if (state := saved_state(path)).get("settings", {}).get("tokenize") is not True:
        return terms
    found, joiners = SignedKeys(), state.get("keep_joiners", False)
    for word, sign in terms:
        corpus = Corpus(iter([str(word)]), tokenize=True, keep_joiners=joiners, progress=False)
        tokens = [word] if word in keys else list(chain.from_iterable(corpus)) or [word]
        phrase = "_".join(map(str, tokens))
        found += [(token, sign) for token in ([phrase] if phrase in keys else tokens)]
    return found


def _plot(
    path: str, wv: KeyedVectors, terms: SignedKeys, topn: int, restrict_vocab: int | None
) -> None:
    """Save what `plot_neighbours` draws, without pyplot, which may need a display."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from fastmlp.embeddings.vectors._plot import draw_neighbours

    figure: Any = draw_neighbours(wv, terms, None, topn, restrict_vocab, new_figure=Figure).figure
    kind = Path(path).suffix.lower()[1:]
    with (
        rc_context({"svg.fonttype": "none"}),  # This keeps words as text in an SVG.
        replacing(path) as temporary,
        warnings.catch_warnings(record=True) as complaints,
    ):
        warnings.simplefilter("always")
        figure.savefig(temporary, format=kind, dpi=150)
    if kind != "svg" and any("Glyph" in str(complaint.message) for complaint in complaints):
        warnings.warn("the font lacks some of these letters; an .svg shows them", stacklevel=1)
