"""Filter JSON Lines with datatrove: python with_datatrove.py MODEL INPUT OUTPUT LABEL LEAST."""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

import fastmlp


class ProbabilityFilter(BaseFilter):
    name = "fastmlp"

    def __init__(self, predictor, label, least):
        super().__init__(batch_size=256)
        self.predictor, self.least = predictor, least
        self.column = predictor.classes_.tolist().index(label)

    def filter_batch(self, batch):
        found = self.predictor.predict_proba([doc.text for doc in batch])[:, self.column].tolist()
        for doc, probability in zip(batch, found, strict=True):
            doc.metadata["probability"] = probability
        return [probability >= self.least for probability in found]

    def filter(self, doc):
        return self.filter_batch([doc])[0]


if __name__ == "__main__":
    model, source, output, label, least = sys.argv[1:]
    # Every machine can read this file, so tasks carry only its path, and each worker loads it once.
    predictor = fastmlp.Predictor.load(model, mmap="r", shared=True)
    steps = [
        JsonlReader(source),
        ProbabilityFilter(predictor, label, float(least)),
        JsonlWriter(output, compression="zstd"),
    ]
    LocalPipelineExecutor(steps, tasks=8, workers=2, logging_dir="logs").run()
