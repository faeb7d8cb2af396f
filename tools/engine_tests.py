"""Runs the recipes in examples/clusters on real engines, in local mode: make engines.

Each engine stays on the loopback address, and reports nothing to anyone. Spark needs Java 17.
"""

import json
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import fastmlp

RECIPES = Path(__file__).parents[1] / "examples" / "clusters"
N_SHARDS, SHARD_ROWS, LABEL, LEAST = 8, 5000, "good", 0.6

# Every Python process of a test runs this first. It notes each load of a model and each batch, and
# if told to, it kills the first worker that is about to answer a second batch.
WATCHER = """
import os, signal
from fastmlp.inference import _serving, _sharing

def note(event):
    with open(os.environ["EVENTS"], "a") as file:
        file.write(f"{event} {os.getpid()}\\n")

load, answer, batches = _sharing.load_predictor, _serving.Predictor.predict_proba, []

def noted_load(*arguments):
    note("load")
    return load(*arguments)

def noted_answer(self, texts):
    note("batch")
    batches.append(None)
    if len(batches) == 2 and os.environ["KILL"]:
        try:
            os.mkdir(os.environ["EVENTS"] + ".killed")
        except FileExistsError:
            pass
        else:
            note("killed")
            os.kill(os.getpid(), signal.SIGKILL)
    return answer(self, texts)

_sharing.load_predictor, _serving.Predictor.predict_proba = noted_load, noted_answer
"""
# A recipe joins the Ray that is running, as it would join a cluster.
START_RAY = """
import runpy, sys, ray
ray.init(
    address="local", num_cpus=2, include_dashboard=False, resources={"TPU": 0},
    object_store_memory=200 << 20,
)
assert ray.util.get_node_ip_address() in ("127.0.0.1", "::1")
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
SPARK_FLAGS = [
    "--master local[2,3]",  # two threads, and three tries for a task
    "--conf spark.ui.enabled=false",
    "--conf spark.driver.host=127.0.0.1",
    "--conf spark.driver.bindAddress=127.0.0.1",
    "--conf spark.sql.execution.arrow.maxRecordsPerBatch=2000",
    "--conf spark.sql.files.maxPartitionBytes=100000",
]
READERS = {
    "spark": """
from pyspark.sql import SparkSession
rows = getattr(SparkSession.builder.getOrCreate().read, kind)(folder)
ids = [row.id for row in rows.collect()]
""",
    "ray": """
import ray
ids = [row["id"] for row in getattr(ray.data, "read_" + kind)(folder).take_all()]
""",
    "datatrove": """
from datatrove.pipeline.readers import JsonlReader, ParquetReader
ids = [doc.id for doc in {"json": JsonlReader, "parquet": ParquetReader}[kind](folder)()]
""",
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Write two models, and the same rows in three formats. The last shard has nothing to keep."""
    import fasttext

    folder, rng = tmp_path_factory.mktemp("data"), random.Random(0)
    words = {label: [f"{label}{n}" for n in range(50)] for label in ("good", "poor")}

    def text(label):
        own = rng.choices(words[label], k=4)
        return " ".join(own) + "\n" + " ".join(rng.choices(words["good"] + words["poor"], k=2))

    labels = ["good", "poor"] * 1000
    texts = list(map(text, labels))
    fastmlp.TextClassifier(random_state=0, n_jobs=1).fit(texts, labels).save(folder / "own")
    lines = (
        f"__label__{y} {' '.join(own.split())}\n" for y, own in zip(labels, texts, strict=True)
    )
    (folder / "train.txt").write_text("".join(lines))
    trained = fasttext.train_supervised(str(folder / "train.txt"), thread=12, lr=0.5, verbose=0)
    trained.save_model(str(folder / "fasttext"))
    for kind in ("parquet", "zst", "gz"):
        (folder / kind).mkdir()
    for n in range(N_SHARDS):
        texts = [text(rng.choice(labels)) for _ in range(SHARD_ROWS)]
        texts = ["poor1 poor2 poor3"] * 10 if n == N_SHARDS - 1 else texts
        rows = [{"id": f"{n}/{k}", "text": own} for k, own in enumerate(texts)]
        pq.write_table(pa.Table.from_pylist(rows), folder / "parquet" / f"{n}.parquet")
        # The padding makes a shard span several blocks, which are compressed one by one.
        lines = "".join(json.dumps(row | {"pad": "." * 1000}) + "\n" for row in rows).encode()
        (folder / "zst" / f"{n}.jsonl.zst").write_bytes(zstandard.compress(lines))
        with pa.output_stream(folder / "gz" / f"{n}.jsonl.gz") as file:
            file.write(lines)
    return folder


@pytest.fixture
def launch(tmp_path):
    """Run a script on an engine, and return each process's count of loads, batches and kills."""
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    # Even with its statistics off, Ray asks the clouds' metadata services where it is running,
    # unless this file in the home folder tells it.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    paths = [str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(paths),
        "EVENTS": str(events := tmp_path / "events"),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray on loopback.
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": " ".join([*SPARK_FLAGS, "pyspark-shell"]),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }

    def launch(engine, script, *arguments, kill=False):
        command = [sys.executable, *(["-c", START_RAY] if engine == "ray" else []), script]
        events.touch()
        subprocess.run(
            list(map(str, [*command, *arguments])),
            cwd=tmp_path,
            env=environment | {"KILL": "1" * kill},
            check=True,
        )
        found = {event: Counter() for event in ("load", "batch", "killed")}
        for event, process in map(str.split, events.read_text().splitlines()):
            found[event][process] += 1
        return found

    return launch


def expected(data, model):
    rows = pq.read_table(data / "parquet").to_pydict()
    predictor = fastmlp.Predictor.load(data / model)
    column = predictor.predict_proba(rows["text"])[:, predictor.classes_.tolist().index(LABEL)]
    kept = {key: p for key, p in zip(rows["id"], column.tolist(), strict=True) if p >= LEAST}
    assert 0.3 < len(kept) / len(column) < 0.7
    return kept


def written(engine, folder):
    if engine != "datatrove":
        rows = pq.read_table(folder).to_pylist()
        return [(row["id"], row["probability"]) for row in rows]
    texts = (pa.input_stream(path).read() for path in folder.glob("*.zst"))
    rows = [json.loads(line) for text in texts for line in text.splitlines()]
    return [(row["id"], row["metadata"]["probability"]) for row in rows]


@pytest.mark.parametrize(("model", "kill"), [("own", False), ("fasttext", True)])
@pytest.mark.parametrize("engine", READERS)
def test_a_recipe_keeps_each_row_once(data, launch, tmp_path, engine, model, kill):
    # datatrove's local executor waits for ever for a killed worker.
    kill = kill and engine != "datatrove"
    source = data / ("zst" if engine == "datatrove" else "parquet")
    arguments = data / model, source, tmp_path / "out", LABEL, LEAST
    events = launch(engine, RECIPES / f"with_{engine}.py", *arguments, kill=kill)
    rows, kept = written(engine, tmp_path / "out"), expected(data, model)
    assert len(rows) == len(kept)
    assert dict(rows) == pytest.approx(kept, abs=1e-6)
    assert events["killed"].total() == kill
    assert set(events["load"].values()) == {1}
    assert events["batch"].keys() <= events["load"].keys()
    assert max(events["batch"].values()) > 2


@pytest.mark.parametrize("engine", READERS)
def test_an_engine_reads_the_folders_that_predict_writes(data, launch, tmp_path, engine):
    # Whether Spark reads text in Zstandard depends on its version and on Hadoop's native library.
    forms = ["parquet", "gz"] if engine == "spark" else ["parquet", "gz", "zst"]
    for form in forms:
        fastmlp.predict_files(data / "own", data / form, f"{tmp_path}/{form}/", keep={LABEL: LEAST})
    body = READERS[engine].replace("\n", "\n    ")
    (script := tmp_path / "read.py").write_text(
        f"import json, os\nfor form in {forms}:\n"
        "    folder, kind = os.path.abspath(form), 'parquet' if form == 'parquet' else 'json'"
        f"{body}json.dump(ids, open(form + '.ids', 'w'))\n"
    )
    launch(engine, script)
    for form in forms:
        ids = json.loads((tmp_path / f"{form}.ids").read_text())
        assert sorted(ids) == sorted(expected(data, "own"))
