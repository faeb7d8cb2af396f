"""Trains a text model's network."""

import numpy as np

from fastmlp.data._dataset import Dataset
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.inference._predictor_file import Progress
from fastmlp.io._formats.estimator_file import fields_to_plain
from fastmlp.network._batches import Batches
from fastmlp.network._design import Design, OutputSampling
from fastmlp.network._labels import Array
from fastmlp.network._monitor import History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._settings import is_auto
from fastmlp.network._training import OptimiserState, Plan, check_size, train
from fastmlp.training._text_settings import TextSettings, fraction_or, uses_tfidf
from fastmlp.training.continuing._summary import Summary
from fastmlp.training.inputs import _text_inputs
from fastmlp.training.inputs._text_batches import TermDropout, TextBatches

# With very many classes, a batch scores only its true labels and about this many sampled ones.
_CANDIDATES = 512
# With very many texts, one that is longer than this fraction of the mean length gets more input
# dropout. Tuned on languages.
_LONG_TEXT = 0.3
# To bound the file's size, the `Summary` keeps one mean for this many of the tables' weights.
_WEIGHTS_FOR_EACH_MEAN = 40


def _samples_outputs(design: Design, targets: Targets) -> bool:
    is_dense = design.lookups[-1].layer < len(design.layers) - 1
    return targets.width > _CANDIDATES and targets.head != "squared" and is_dense


def output_sampling(
    design: Design, targets: Targets, mean_targets: Array, batch_size: int
) -> OutputSampling | None:
    """Return how a batch samples the outputs, if there are so many that it does."""
    if not _samples_outputs(design, targets):
        return None
    return OutputSampling.for_labels(mean_targets, batch_size, _CANDIDATES / targets.width)


class TextTrainer:
    """Trains a `network` on texts. `most_terms` is the limit under which its terms were chosen."""

    def __init__(
        self,
        settings: TextSettings,
        featurizer: GramFeaturizer,
        network: Network,
        most_terms: int,
        data: Dataset,
        targets: Targets,
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.featurizer, self.network = settings, featurizer, network
        self.data = data
        self.targets = targets
        self.plan = plan
        self.rng = rng
        self.n_texts = len(data)
        self.most_terms = most_terms
        self.mean_targets = targets.means(targets.weight_of_each(data.counts))
        self.dropout = self._dropout(data.mean_bytes)
        self.optimiser = OptimiserState(plan.rule)

    def _dropout(self, mean_bytes: float) -> TermDropout:
        auto = _text_inputs.suitable_dropout(self.settings, self.featurizer, self.n_texts)
        fraction = fraction_or(self.settings, "input_dropout", auto)
        if not (is_auto(self.settings.input_dropout) and uses_tfidf(self.settings)):
            return TermDropout(fraction)
        # With very many texts, the long ones take most of the time and teach least.
        return TermDropout(fraction, _LONG_TEXT * max(1, 600_000 / self.n_texts) * (mean_bytes + 1))

    def batches(self, data: Dataset) -> TextBatches:
        """Return the data as training takes them."""
        # With soft labels, every class that has any probability would join a batch's sampled
        # outputs. A hard label is drawn instead. It has the same expected gradient, and is what the
        # corrections for sampling assume.
        draws = self.targets.is_soft and _samples_outputs(self.network.design, self.targets)
        return TextBatches(data, self.featurizer, self.targets, self.dropout, draws)

    def train(self, batches: Batches, plan: Plan, hooks: Hooks | None = None) -> History:
        """Train the network further. With many classes, each batch scores a sample of them."""
        targets = self.targets
        network = self.network.with_design(positive_weights=targets.positive_weights)
        if sampling := output_sampling(network.design, targets, self.mean_targets, plan.batch_size):
            network = network.with_design(sampling=sampling)
        check_size(network.design, plan, "lower max_features or hidden_layer_sizes")
        result = train(network, batches, plan, self.rng, hooks, self.optimiser)
        self.network = result.network
        return result.history

    def progress(self) -> Progress:
        """Return what ``partial_fit`` needs."""
        n_weights = sum(table.n_rows * table.width for table in self.network.design.lookups)
        most = max(2 * len(self.featurizer.keys), n_weights // _WEIGHTS_FOR_EACH_MEAN)
        summary = Summary.empty(self.targets.width + 1)
        summary = summary.with_texts(self.data, self.targets, self.featurizer, most)
        return Progress(self.n_texts, self.most_terms, fields_to_plain(summary))
