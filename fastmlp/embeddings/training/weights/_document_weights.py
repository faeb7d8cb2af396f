"""A Doc2Vec model's matrices, and how training finds each document's tags."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.checks import warn
from fastmlp._util.memory import check_memory
from fastmlp._util.ragged import Ragged
from fastmlp.embeddings.training._settings import DocumentSettings, Settings
from fastmlp.embeddings.training._tagged import TaggedText
from fastmlp.embeddings.training.weights._weights import ExtraInputs, Weights
from fastmlp.embeddings.training.weights._word_choice import BYTES_PER_KEY, random_vectors
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import UNTRAINED, Key
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import mark_untrained_words
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.io._formats.model_file import Tensors
from fastmlp.text._encoded_text import EncodedText

# gensim's key for the vector that stands beyond a document's ends in a concatenation.
NULL_WORD = "\0"
# Keeps the tags' first vectors apart from the words'.
_RANDOM_STREAM = 1 << 40


class TagInputs(ExtraInputs):
    """Each document's rows of `dv`, and what else the kernels need to know of documents."""

    name = "documents"

    def __init__(self, text: TaggedText, dv: KeyedVectors, layout: dict[str, int]) -> None:
        self.dv, self.layout, self.ends, self.n_rows = dv, layout, text.ends, len(dv)
        rows = np.array([dv.get_index(key, -1) for key in text.keys], np.int64)
        if len(unknown := np.flatnonzero(rows < 0)):
            warn(
                f"{len(unknown):,} tags, such as {text.keys[unknown[0]]!r:.60}, have no vector and "
                "are skipped; build_vocab(update=True) adds them"
            )
        members = rows[text.tags.members]
        self.lists = Ragged(text.tags.offsets, members.astype(np.uint32)).where(members >= 0)
        counts = np.bincount(rows[rows >= 0], text.word_counts[rows >= 0], len(dv))
        self.frequencies = counts / text.n_tokens
        self.per_window = max(1, round(self.frequencies.sum()))

    def model_arguments(self, matrix: VectorMatrix) -> dict[str, Any]:
        """Return what the kernels' model takes."""
        scales = _keyed_table.update_scales(self.dv)
        scales = None if scales is None else np.array(scales[: self.n_rows])
        return {"documents": matrix, "document_scales": scales, **self.layout}

    def tags_in(self, start: int, stop: int) -> Ragged:
        """Return the tags of each document that has an id between these positions."""
        first, last = np.searchsorted(self.ends, [start, stop])
        offsets = self.lists.offsets[first : last + 2]
        return Ragged(offsets - offsets[0], self.lists.members[offsets[0] : offsets[-1]])


class DocumentWeights(Weights):
    """Adds the "documents", which are kept in `dv`."""

    tensor_names: ClassVar = Weights.tensor_names | {"documents": "dv.vectors"}
    first_random_rows: ClassVar = {"documents": _RANDOM_STREAM}

    def __init__(self, wv: KeyedVectors) -> None:
        super().__init__(wv)
        self.dv = KeyedVectors(wv.vector_size)

    def __getitem__(self, name: str) -> VectorMatrix:
        return self.dv.vectors if name == "documents" else super().__getitem__(name)

    def __setitem__(self, name: str, matrix: VectorMatrix) -> None:
        if name == "documents":
            _keyed_table.replace_first_rows(self.dv, matrix)
        else:
            super().__setitem__(name, matrix)

    def check(self, settings: Settings) -> None:
        """Raise unless the arrays, which users may have replaced, fit each other."""
        super().check(settings)
        _keyed_table.check_shape(self.dv)
        if self.dv.vector_size != settings.vector_size:
            raise ValueError(
                f"dv has vectors of size {self.dv.vector_size}, not {settings.vector_size}"
            )

    def start(
        self, keys: list[Key], vectors: VectorMatrix, counts: NDArray[np.int64], settings: Settings
    ) -> None:
        """Begin anew with these words, and no tags."""
        if settings.objective == "concatenated" and NULL_WORD not in keys:
            null = random_vectors(1, settings, len(keys))
            keys, vectors, counts = [*keys, NULL_WORD], np.vstack([vectors, null]), np.r_[counts, 1]
        super().start(keys, vectors, counts, settings)
        _keyed_table.fill(self.dv, [], vectors[:0].copy())

    def check_text(self, text: EncodedText, settings: Settings) -> None:
        """Refuse documents whose tags cannot be given vectors."""
        assert isinstance(text, TaggedText)
        numbers = [key for key in text.keys if isinstance(key, int)]
        if not text.keys:
            raise ValueError(
                "no document has a tag; give each one, as in TaggedDocument(words, [0])"
            )
        if min(numbers, default=0) < 0:
            raise ValueError(f"an integer tag is a row number, so {min(numbers)} must be a str")
        rows = max(len(text.keys), max(numbers, default=0) + 1)
        what = f"a table of {rows:,} documents at vector_size={settings.vector_size}"
        remedy = "integer tags are row numbers, so give sparse ones as str"
        check_memory(rows * (4 * settings.vector_size + BYTES_PER_KEY), what, remedy)
        _check_tag_counts(text.tags, settings)

    def add_text(self, text: EncodedText, settings: Settings) -> None:
        """Give new tags vectors. Integers come first, so that each is its own row number."""
        assert isinstance(text, TaggedText)
        dv, top = self.dv, max((key for key in text.keys if isinstance(key, int)), default=-1)
        _keyed_table.follow_keys(dv)
        wanted: list[Key] = [*range(top + 1), *(key for key in text.keys if isinstance(key, str))]
        new = [key for key in wanted if key not in dv.key_to_index]
        first_new = _keyed_table.count_filled(dv)
        _keyed_table.append(dv, new, random_vectors(len(new), settings, _RANDOM_STREAM + len(dv)))
        rows = [dv.key_to_index[key] for key in text.keys]
        for name, counts in (("doc_count", text.document_counts), ("word_count", text.word_counts)):
            dv.expandos.setdefault(name, np.zeros(len(dv), np.int64))[rows] += counts
        reached = text.keys_with_words(self.wv.key_to_index)
        untrained = np.arange(len(dv)) >= first_new
        untrained |= dv.expandos.get(UNTRAINED, False)
        untrained[np.compress(reached, rows)] = False
        if untrained.any() or UNTRAINED in dv.expandos:
            dv.expandos[UNTRAINED] = untrained
        _keyed_table.follow_keys(dv)
        if UNTRAINED not in self.wv.expandos or self.wv.expandos[UNTRAINED].any():
            mark_untrained_words(self.wv, asdict(settings))

    def note_trained(self, text: EncodedText, settings: Settings) -> None:
        """Let searches answer with the rows that were untrained until this text."""
        assert isinstance(text, TaggedText)
        if UNTRAINED in self.wv.expandos and settings.radius:
            rows = text.vocabulary.look_up(self.wv.key_to_index, -1)
            _keyed_table.set_attribute(self.wv, UNTRAINED, rows[rows >= 0].tolist(), False)
        if UNTRAINED in self.dv.expandos:
            reached = compress(text.keys, text.keys_with_words(self.wv.key_to_index))
            known = [self.dv.get_index(key) for key in reached if key in self.dv]
            _keyed_table.set_attribute(self.dv, UNTRAINED, known, False)

    def concatenation(self, settings: Settings) -> dict[str, Any]:
        """Return how the kernels lay input rows end to end, if they do."""
        if settings.objective != "concatenated":
            return {}
        if self.wv.key_to_index.get(NULL_WORD, self.n_words) >= self.n_words:
            raise ValueError("dm_concat=1 must be set before build_vocab")
        pieces = settings.output_size // settings.vector_size
        return {"pieces": pieces, "padding": self.wv.key_to_index[NULL_WORD]}

    def extra_inputs(self, text: EncodedText, settings: Settings) -> TagInputs:
        """Return each document's tags."""
        assert isinstance(text, TaggedText)
        if not len(self.dv):
            raise RuntimeError("the model has no tags; call build_vocab with the documents")
        _keyed_table.follow_keys(self.dv)
        inputs = TagInputs(text, self.dv, self.concatenation(settings))
        _check_tag_counts(inputs.lists, settings)
        return inputs

    def tables_to_plain(self) -> Tensors:
        """Return the keyed vectors as a model file holds them."""
        documents = {f"dv.{name}": array for name, array in _keyed_table.to_plain(self.dv).items()}
        return super().tables_to_plain() | documents

    def tables_from_plain(self, tensors: Tensors) -> None:
        """Undo `tables_to_plain`."""
        super().tables_from_plain(tensors)
        documents = {name[3:]: array for name, array in tensors.items() if name.startswith("dv.")}
        _keyed_table.from_plain(self.dv, documents)

    def tables(self) -> Mapping[str, KeyedVectors]:
        """Return the keyed vectors, under their attributes' names."""
        return {"wv": self.wv, "dv": self.dv}


def _check_tag_counts(tags: Ragged, settings: Settings) -> None:
    assert isinstance(settings, DocumentSettings)
    odd = tags.lengths[tags.lengths != settings.dm_tag_count]
    if settings.objective == "concatenated" and len(odd):
        raise ValueError(
            f"dm_concat=1 needs dm_tag_count={settings.dm_tag_count} known tags in every document, "
            f"and {len(odd):,} have another number, such as {odd[0]}"
        )
