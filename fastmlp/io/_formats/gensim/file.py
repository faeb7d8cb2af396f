"""A file that gensim saved: which class it holds, and what in it is refused or left out."""

import math
import os
from collections.abc import Container
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fastmlp._util.checks import warn
from fastmlp._util.memory import check_memory
from fastmlp.io._files.source import Source
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.io._formats.gensim.saved import Saved
from fastmlp.io._formats.gensim.states import STATES, State
from fastmlp.io._formats.gensim.tensors import TENSORS, TensorParts
from fastmlp.io._formats.gensim.unpickling import GlobalName, Record, Unpickler
from fastmlp.io._formats.gensim.values import Values, is_known, is_record, kind_of, names_in
from fastmlp.io._formats.tensor_file import pack_json

_CLASSES = {
    "gensim.models.keyedvectors.KeyedVectors": "KeyedVectors",
    "gensim.models.fasttext.FastTextKeyedVectors": "FastTextKeyedVectors",
    "gensim.models.word2vec.Word2Vec": "Word2Vec",
    "gensim.models.fasttext.FastText": "FastText",
    "gensim.models.doc2vec.Doc2Vec": "Doc2Vec",
    "gensim.models.phrases.Phrases": "Phrases",
    "gensim.models.phrases.FrozenPhrases": "FrozenPhrases",
}
# These attributes tell which of gensim's classes a user's subclass derives from.
# The first match counts.
_MARKS = {
    "Doc2Vec": {"wv", "dv", "dm_concat"},
    "FastText": {"wv", "cbow_mean", "word_ngrams"},
    "Word2Vec": {"wv", "cbow_mean"},
    "FastTextKeyedVectors": {"key_to_index", "expandos", "bucket"},
    "KeyedVectors": {"key_to_index", "expandos"},
    "FrozenPhrases": {"phrasegrams", "connector_words"},
    "Phrases": {"vocab", "connector_words"},
}
_TABLES = ("wv", "dv")
# gensim keeps the user's own code here. None of it is needed to read the rest.
_CODE = ("callbacks", "hashfxn", "scoring")
# Only gensim 3 and earlier saved these.
_OLD_ATTRIBUTES = {"index2word", "index2entity", "vocabulary"}
# All that gensim gives its objects, also those that it brought up to date from its release 3.
_ATTRIBUTES = """
    __ignoreds __numpys __recursive_saveloads __scipys lifecycle_events load load_fasttext_format
    alpha batch_words callbacks cbow_mean comment compute_loss corpus_count corpus_total_words
    cum_table effective_min_count epochs hashfxn hs layer1_size max_final_vocab max_vocab_size
    min_alpha min_alpha_yet_reached min_count negative ns_exponent null_word random raw_vocab
    running_training_loss sample seed sg shrink_windows sorted_vocab syn1 syn1neg total_train_time
    train_count vector_size window workers wv neg_labels model_trimmed_post_training
    dbow_words dm_concat dm_tag_count dv num_original_vectors nwords vocab_size word_ngrams
    expandos index_to_key key_to_index mapfile_path next_index norms vectors vectors_lockf
    bucket buckets_word compatible_hash max_n min_n vectors_ngrams vectors_ngrams_lockf
    vectors_vocab vectors_vocab_lockf vectors_norm vectors_ngrams_norm vectors_vocab_norm
    connector_words corpus_word_count delimiter min_reduce phrasegrams progress_per scoring
    threshold vocab syn0_lockf syn0norm
""".split()  # noqa: SIM905


class GensimFile:
    """Gives what a model file would hold for the same object, reading no more than is asked for."""

    format_version = "gensim 4"

    def __init__(self, source: Source) -> None:
        self._source = source

    @cached_property
    def class_name(self) -> str:
        """Our class for the object. For gensim's own classes, the first bytes tell."""
        with suppress(ValueError):  # The whole file gives the better message.
            first = Unpickler().read(self._source.head, first_name=True)
            if type(first) is GlobalName and first.name in _CLASSES:
                return _CLASSES[first.name]
        return _class_of(self._objects[0])

    def state(self) -> State:
        """Return the JSON state."""
        return STATES[self.class_name](self._objects[0])

    def tensors(self, mmap: str | None, left_in_file: Container[str]) -> TensorParts:
        """Return the tensors, with a warning if anything that the user added is left out."""
        parts = TENSORS[self.class_name](self._objects[0])
        for name, part in parts.items():
            if isinstance(part, list):
                parts[name] = pack_json(part)
            elif isinstance(part, ArrayFile) and (mmap or name not in left_in_file):
                parts[name] = part.memmap(mmap) if mmap else self._read(part)
        if left_out := [name for saved in self._objects for name in _added_by_user(saved)]:
            warn(
                f"gensim's model opens as a plain {self.class_name}, without your own "
                f"{', '.join(left_out):.300}"
            )
        return parts

    def _read(self, array: ArrayFile) -> NDArray[Any]:
        size = math.prod(array.shape) * array.dtype.itemsize
        check_memory(size, f"an array of {self._source.name}", "map it with mmap='r'")
        return array[:]

    @cached_property
    def _objects(self) -> list[Saved]:
        """The model, and then its tables of vectors."""
        path = self._source.path()
        unpickler = Unpickler()
        size = os.path.getsize(path)
        check_memory(2 * size, f"reading {self._source.name}", "open it on a larger machine")
        record = unpickler.read(Path(path).read_bytes())
        if type(record) is not Record or not is_record(record.state, "builtins.dict"):
            raise _no_model(record)
        model = Saved(record, Values(size), self._source.name)
        _check_release(model)
        _class_of(model)
        tables = [name for name in _TABLES if name in model.attributes]
        objects = [model, *map(model.part, tables)]
        for table in objects[1:]:
            _check_release(table)
        if not all(map(is_known, unpickler.names)):
            _check_names(objects, {id(record), *(id(model[name]) for name in tables)})
        return objects


def _class_of(model: Saved) -> str:
    if model.class_name in _CLASSES:
        return _CLASSES[model.class_name]
    if not model.class_name.startswith(("gensim.", "fastmlp.")):
        for name, marks in _MARKS.items():
            if marks <= model.attributes.keys():
                return name
    raise _no_model(GlobalName(model.class_name))


def _no_model(found: Any) -> ValueError:
    advice = f"of gensim's classes, {', '.join(_CLASSES.values())} open"
    if type(found) in (GlobalName, Record) and found.name.startswith("fastmlp."):
        advice = "if you trust it, open it with pickle.load, and call save for a model file"
    return ValueError(f"it is a pickle of a {kind_of(found)}; {advice}")


def _check_release(saved: Saved) -> None:
    """Refuse gensim 3's tables, models and phrases, which have bytes where gensim 4 has str."""
    held = saved.attributes
    if saved.class_name.startswith("gensim.") and (
        (_OLD_ATTRIBUTES & held.keys() and "key_to_index" not in held)
        or type(held.get("delimiter", "")) is not str
    ):
        raise ValueError("gensim 3 or earlier saved it; load it in gensim 4 and save it again")


def _check_names(objects: list[Saved], seen: set[int]) -> None:
    for saved in objects:
        for attribute, value in saved.attributes.items():
            for name in () if attribute in _CODE else names_in(value, seen):
                if not is_known(name):
                    raise ValueError(
                        f"its attribute {attribute!r:.60} needs {name!r}, which is no part of a "
                        "model and is never run here; if you trust the file, load it in gensim, "
                        "delete that attribute and save it again"
                    )


def _added_by_user(saved: Saved) -> list[str]:
    """List the class, callbacks and attributes that are not gensim's."""
    parts = [] if saved.class_name.startswith("gensim.") else [f"class {saved.class_name!r}"]
    if saved.attributes.get("callbacks"):
        parts.append("callbacks")
    names = saved.attributes.keys() - _ATTRIBUTES
    return parts + sorted(f"attribute {name!r:.60}" for name in names)
