"""Parts of docstrings that the text classifier and the text regressor share."""

SHARED_DOCS = {
    "parameters": """\
features : {"tfidf", "embeddings"}, default="tfidf"
    Word and character n-grams, or pooled word embeddings.
hidden_layer_sizes : sequence of int or "auto", default="auto"
    ReLU units in each hidden layer. With none, the network is linear.
dropout : float, sequence of float or "auto", default="auto"
    The chance that a hidden unit is left out of a training text: one rate, or one for each layer.
input_dropout : float or "auto", default="auto"
    The chance that a term is left out of a training text.
initialization : {"uniform", "normal"}, default="uniform"
    Whether the first weights and embeddings are uniform or Gaussian, as in `MLPClassifier`.
initialization_std : float, optional
    The standard deviation for "normal". By default, each layer has that of its uniform weights.
learning_rate_init : float or "auto", default="auto"
    The rate: Adagrad's for "tfidf", and Adam's for "embeddings".
batch_size, max_iter : int or "auto", default="auto"
    Texts in a step, and the most epochs.
alpha : float, default=0
    The L2 penalty, as in `MLPClassifier`.
word_ngrams, char_ngrams : (int, int), None or "auto", default="auto"
    The shortest and longest n-grams, or None for none.
lowercase : bool or "auto", default="auto"
    With False, character n-grams keep case and line breaks. "auto" tries both on the data.
linear : bool, default=True
    Whether to fit a linear SVM, or ridge regression, beside the network and blend the two.
max_features : int or "auto", default="auto"
    The most terms. "auto" keeps those that the texts support, up to a file of 8 to 25 MB.
embeddings : str, path, KeyedVectors or Word2Vec, optional
    The name of a model on the Hugging Face Hub, or its folder; or word vectors, or their file.
    With "tfidf", their pooled vector is an input beside the n-grams. With "embeddings", training
    starts from them.
freeze_embeddings : bool, default=False
    Whether pretrained vectors stay fixed in training. With "tfidf", they always do.
teacher : str, path or callable, optional
    What compares texts in a fit with `unlabeled` ones: a sentence encoder with ONNX weights, on the
    Hugging Face Hub or in a folder, or a function from a list of texts to their vectors. The
    fitted model does not need it.
vector_size : int, default=100
    The size of embeddings that are learned from scratch.
pooling : {"mean", "sum"}, default="mean"
    How a text's embeddings are combined.
early_stopping : bool, default=True
    Whether to validate, which chooses the epochs and the blend, and calibrates the result.
validation_fraction : float, default=0.1
    The fraction held out, from 200 texts up: at least 50, and at most 10,000.
n_iter_no_change : int, default=3
    Training stops after more than this many epochs without a lower validation loss.
refit : bool, default=True
    Whether training ends by learning the held-out texts too.
random_state : int or RandomState, optional
    With one thread, a seed repeats the result exactly.
verbose : bool, default=False
    Whether to print each epoch's losses, and show a progress bar on a terminal or in a notebook.
n_jobs : int, optional
    Threads. None means one, and -1 every usable core.""",
    "attributes": """\
loss_curve_, validation_loss_curve_ : list of float
    Each epoch's losses, before any refit. The second is None if nothing was held out.
n_iter_ : int
    The epochs that the final weights were trained for, before any refit.
n_terms_ : int
    The words and n-grams that the model knows.
unlabeled_ : dict
    After a fit with `unlabeled` texts: how many "texts" there were, and how many were "learned". If
    their guessed answers were tried, also the "metric" on so many held-out labelled "rows", both
    "with_guesses" and for the "labels_alone".
settings_ : dict
    The settings that can be "auto", with the values that they had in the fit.""",
}
