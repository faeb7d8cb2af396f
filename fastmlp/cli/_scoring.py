"""What ``train`` reports: a model's scores on rows that it has not seen, beside baselines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from fastmlp.cli._data import shown_blocks

if TYPE_CHECKING:
    from fastmlp.tasks._confidence import Abstention
    from fastmlp.tasks._labelled import Labelled
    from fastmlp.tasks._predictor import BasePredictor, TextPredictor

_TRAINING_SAMPLE = 5000


@dataclass
class Scoring:
    """The `predictor` learned from `train`, and is scored on `test`."""

    predictor: "BasePredictor[Any, Any]"
    train: "Labelled"
    test: "Labelled"
    workers: int
    shown: bool

    def report(self, names: list[str], abstention: "Abstention") -> dict[str, Any]:
        """Return the assessment, baselines and verdicts. `names` are those of numeric targets."""
        from fastmlp.tasks._assessment import assess, scores_of
        from fastmlp.tasks._baselines import baselines, verdicts

        predictor, blocks = self.predictor, shown_blocks(self.test, "scoring", self.shown)
        result = assess(predictor, blocks, names, self.workers, abstention)
        inputs, answers = self.train.sample(_TRAINING_SAMPLE)
        own = scores_of(predictor, [(answers, predictor.predict(inputs, self.workers))])
        simple = baselines(predictor, self.train, self.test, self.workers, self.shown)
        found = verdicts(result["scores"], own, simple, result["rows"])
        return result | {"baselines": simple, "training_scores": own, "verdicts": found}

    def compressed_like(self, saved: "TextPredictor[Any]") -> dict[str, float]:
        """Return the predictor's scores when it is compressed as much as the `saved` one is."""
        from fastmlp.tasks._assessment import assess
        from fastmlp.tasks._compression import compressed_like
        from fastmlp.tasks._confidence import Abstention

        smaller = compressed_like(cast("TextPredictor[Any]", self.predictor), saved)
        blocks = shown_blocks(self.test, "scoring, compressed", self.shown)
        return dict(assess(smaller, blocks, [], self.workers, Abstention())["scores"])
