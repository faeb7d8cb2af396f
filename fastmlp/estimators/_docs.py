"""The parts of docstrings that several estimators share."""

METHOD_DOCS = {
    "training_data": """\
X : array-like or sparse matrix of shape (n_samples, n_features)
    The rows.
y : array-like of shape (n_samples,)
    Their classes.
sample_weight : array-like of shape (n_samples,), optional
    Each row's weight. A row of weight 0 is as if it were absent.""",
    "partial_data": """\
X, y, sample_weight
    As in `fit`.
classes : array-like, optional
    Every class that will occur. The first call needs it.""",
}

MLP_DOCS = {
    "parameters": """\
hidden_layer_sizes : sequence of int, default=(100,)
    Units in each hidden layer. With none, the model is linear.
activation : {"relu", "leaky_relu", "tanh", "logistic", "identity"}, default="relu"
    The hidden units' function.
solver : {"adam", "adagrad", "sgd", "lbfgs"}, default="adam"
    The optimiser. On sparse input, a step updates only the first-layer rows that it uses.
alpha : float, default=1e-4
    The L2 penalty, set against a batch's summed loss.
batch_size : int or "auto", default="auto"
    Rows in a step; "auto" is 200.
learning_rate : {"constant", "invscaling", "adaptive", "linear"}, default="constant"
    "invscaling" divides the rate by ``t ** power_t``, where t counts rows for "sgd" and epochs
    otherwise. "adaptive" divides it by 5 when progress stalls. "linear" takes it to zero over
    `max_iter` epochs.
learning_rate_init : float, default=1e-3
    The first rate.
power_t : float, default=0.5
    See `learning_rate`.
max_iter : int, default=200
    The most epochs, or L-BFGS iterations.
shuffle : bool, default=True
    Whether each epoch has a new order.
random_state : int or RandomState, optional
    Seeds the weights, order, dropout and split. One thread then repeats its result exactly.
tol : float, default=1e-4
    The least improvement that counts as progress. For L-BFGS, the gradient at which to stop.
verbose : bool, default=False
    Whether to print each epoch's losses, and show a progress bar on a terminal or in a notebook.
warm_start : bool, default=False
    Whether `fit` starts from the last fit's weights.
momentum : float, default=0.9
    For "sgd".
nesterovs_momentum : bool, default=True
    For "sgd".
early_stopping : bool, default=False
    Whether to judge progress on validation data, and keep the best epoch's weights.
validation_fraction : float, default=0.1
    The fraction of rows held out for that, unless `fit` is given validation data.
beta_1, beta_2 : float, default=0.9 and 0.999
    How much of Adam's two moments lasts a step.
epsilon : float, default=1e-8
    Added to Adam's and Adagrad's divisor.
n_iter_no_change : int, default=10
    Training stops after more than this many epochs without progress.
max_fun : int, default=15000
    The most evaluations of the loss by L-BFGS.
negative_slope : float, default=0.01
    The slope of "leaky_relu" below zero.
dropout : float or sequence of float, default=0
    The chance that a hidden unit is left out of a training row: one rate, or one for each layer.
input_dropout : float, default=0
    The chance that a feature is left out of a training row.
normalization : {"batch", "layer"}, optional
    Normalises each hidden layer's sums, before a learned gain and the bias.
residual : bool, default=False
    Whether a hidden layer as wide as the one before it adds that one's output to its own.
initialization : {"auto", "glorot", "he", "normal"}, default="auto"
    How the first weights are drawn. "glorot" and "he" are uniform. "auto" is Glorot's, scaled for
    the activation, but He's for a plain stack of more than ten ReLU layers. "normal" draws
    Gaussian weights with a mean of zero, and starts the biases at zero.
initialization_std : float, optional
    The standard deviation for "normal". By default, each layer has that of its uniform weights.
scoring : str or callable, optional
    A scikit-learn scorer for early stopping to follow, rather than the validation loss.
n_jobs : int, optional
    Threads. None means one, and -1 every usable core.""",
    "attributes": """\
coefs_, intercepts_ : list of float32 ndarray
    Each layer's weights, of shape (inputs, units), and biases.
gains_, running_means_, running_variances_ : list of float32 ndarray
    Each hidden layer's normalisation, where it has these parts.
loss_curve_ : list of float
    Each epoch's mean training loss, with the penalty. `loss_` is the last, `best_loss_` the least.
validation_loss_curve_, validation_scores_ : list of float or None
    Each epoch's loss and score on validation data. The score is `scoring`, or else ``score``'s.
best_validation_score_ : float or None
    The score of the epoch that early stopping kept.
n_iter_, t_ : int
    Epochs in the last call, and rows seen in all.
n_layers_, n_outputs_, out_activation_, n_features_in_, feature_names_in_
    As in scikit-learn.""",
}
