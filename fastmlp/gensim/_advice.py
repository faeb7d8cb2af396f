"""What to use in place of the parts of gensim that fastmlp lacks."""

USE_GENSIM = "fastmlp has only gensim's word vectors, so install gensim and import this from there"

_TOPICS = (
    "fastmlp has no topic models, so import this from gensim itself, or use "
    "LatentDirichletAllocation, NMF or TruncatedSVD from sklearn.decomposition"
)
_BAGS = (
    "for bags of words use fastmlp.CountVectorizer or fastmlp.TfidfVectorizer, or import this "
    "from gensim itself"
)
_STOP_WORDS = (
    "fastmlp has no list of stop words, so use ENGLISH_STOP_WORDS from "
    "sklearn.feature_extraction.text, or import this from gensim itself"
)
_STEMMER = "fastmlp has no stemmer, so use the snowballstemmer package, or gensim itself"
_SAMPLES = "fastmlp has none of gensim's sample data, so use your own list of lists of words"
_OPEN = "use smart_open.open, or give the path itself to LineSentence or KeyedVectors"

PACKAGE = {
    "downloader": (
        "fastmlp downloads nothing, so download the file yourself, and open it with "
        "KeyedVectors.load_word2vec_format(path), or with Text8Corpus(path) if it is text8"
    ),
    "corpora": _BAGS,
    "similarities": (
        "to find neighbours use KeyedVectors.most_similar, or import this from gensim itself"
    ),
    "summarization": "that is a part of gensim 3, which gensim 4 also lacks",
    "topic_coherence": _TOPICS,
}
MODELS = {
    **dict.fromkeys(("LdaModel", "ldamodel", "LdaMulticore", "ldamulticore"), _TOPICS),
    **dict.fromkeys(("LsiModel", "lsimodel", "HdpModel", "hdpmodel", "Nmf", "nmf"), _TOPICS),
    **dict.fromkeys(("LdaSeqModel", "ldaseqmodel", "AuthorTopicModel", "atmodel"), _TOPICS),
    **dict.fromkeys(("CoherenceModel", "coherencemodel", "EnsembleLda", "ensemblelda"), _TOPICS),
    **dict.fromkeys(("TfidfModel", "tfidfmodel"), _BAGS),
    "wrappers": "that is a part of gensim 3; for fastText use models.fasttext.load_facebook_model",
}
VECTORS = {
    "Vocab": "that is gensim 3's class; use key_to_index, and get_vecattr(key, 'count')",
    "WordEmbeddingsKeyedVectors": "that is gensim 3's name for KeyedVectors",
    "LabeledSentence": "that is gensim 3's name for TaggedDocument",
    "load_word2vec_format": "use KeyedVectors.load_word2vec_format",
}
PHRASES = {
    "original_scorer": "give Phrases scoring='default'",
    "npmi_scorer": "give Phrases scoring='npmi'",
}
UTILS = {
    "SaveLoad": "fastmlp.load opens a saved model of any class",
    "open": _OPEN,
    "smart_open": _OPEN,
    "lemmatize": "that is a part of gensim 3, which gensim 4 also lacks",
}
PARSING = {
    **dict.fromkeys(("STOPWORDS", "remove_stopwords", "remove_stopword_tokens"), _STOP_WORDS),
    **dict.fromkeys(("stem", "stem_text", "porter", "PorterStemmer"), _STEMMER),
    **dict.fromkeys(("DEFAULT_FILTERS", "preprocess_documents"), _STEMMER),
}
TEST = dict.fromkeys(
    ("common_texts", "common_corpus", "common_dictionary", "lee_corpus_list"), _SAMPLES
)
