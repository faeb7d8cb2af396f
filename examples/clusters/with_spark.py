"""Filter Parquet files with Spark: spark-submit with_spark.py MODEL INPUT OUTPUT LABEL LEAST."""

import sys

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import DoubleType, StructField, StructType

import fastmlp

model, source, output, label, least = sys.argv[1:]
# Every machine can read this file, so tasks carry only its path, and each worker loads it once.
predictor = fastmlp.Predictor.load(model, mmap="r", shared=True)
column = predictor.classes_.tolist().index(label)


def keep(batches):
    for batch in batches:
        probability = predictor.predict_proba(batch["text"].fill_null(""))[:, column]
        scored = batch.append_column("probability", pa.array(probability))
        yield scored.filter(probability >= float(least))


rows = SparkSession.builder.getOrCreate().read.parquet(source)
schema = StructType([*rows.schema, StructField("probability", DoubleType())])
rows.mapInArrow(keep, schema).write.parquet(output)
