"""Filter Parquet files with Ray Data: python with_ray.py MODEL INPUT OUTPUT LABEL LEAST."""

import sys

import pyarrow as pa
import ray

import fastmlp

model, source, output, label, least = sys.argv[1:]
# Every machine can read this file, so tasks carry only its path, and each worker loads it once.
predictor = fastmlp.Predictor.load(model, mmap="r", shared=True)
column = predictor.classes_.tolist().index(label)


def keep(batch: pa.Table) -> pa.Table:
    probability = predictor.predict_proba(batch["text"].fill_null(""))[:, column]
    scored = batch.append_column("probability", pa.array(probability))
    return scored.filter(probability >= float(least))


rows = ray.data.read_parquet(source)
rows.map_batches(keep, batch_format="pyarrow", batch_size=2000).write_parquet(output)
