"""Filter shards of .jsonl.zst with a fastText model, beside datatrove: make bench-shards."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import Figures, compare, installed
from benchmarks.large_texts import SETS, TUNED, read, write_lines

SHARD_BYTES = 64_000_000  # compressed, at most
LEAST_SHARDS = 4
LEAST = 0.5
# datatrove's own filter, with a task for each core, so that it loads the model no more often than
# it must. By default it would join the words on either side of a line break.
DATATROVE = """
import sys
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters.fasttext_filter import FastTextClassifierFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

if __name__ == "__main__":
    model, source, output, label, least, cores, limit = sys.argv[1:]
    steps = [
        JsonlReader(source, limit=int(limit)),
        FastTextClassifierFilter(model, (label, float(least)), newline_replacement=" "),
        JsonlWriter(output, compression="zstd"),
    ]
    executor = LocalPipelineExecutor(
        steps, tasks=int(cores), logging_dir=output + "-logs", skip_completed=False
    )
    executor.run()
"""


def write_shards(folder: Path, megabytes: float, cores: int) -> None:
    """Write pages of one to four film reviews, on lines of their own, with a crawl's fields."""
    from xopen import xopen

    # The text of a row is the inside of a JSON string, so that each review is encoded only once.
    reviews = [
        json.dumps(text.replace("<br />", "\n"), ensure_ascii=False)[1:-1].encode()
        for part in ("train", "test")
        for text in read(SETS["imdb"], part)[0]
    ]
    # Each of datatrove's tasks gets as many shards as the others.
    n_shards = -(-max(LEAST_SHARDS, round(megabytes * 1e6 / SHARD_BYTES)) // cores) * cores
    rng, row = random.Random(0), b'{"id": "%d/%d", "text": "%s", "metadata": %s}\n'
    metadata = b'{"url": "https://example.org/%x", "date": "2026-01-01", "score": %.4f}'
    for shard in range(n_shards):
        with (
            open(folder / f"{shard:05}.jsonl.zst", "wb") as file,
            xopen(file, "wb", threads=0, format="zst") as packed,
        ):
            number = 0
            while file.tell() < megabytes * 1e6 / n_shards:
                text = b"\\n\\n".join(rng.choices(reviews, k=rng.randint(1, 4)))
                facts = metadata % (rng.getrandbits(64), rng.random())
                packed.write(row % (shard, number := number + 1, text, facts))


def prepare(folder: Path, megabytes: float, cores: int) -> tuple[Path, Path]:
    """Return the model and the shards, which are made unless an earlier run left them."""
    import fasttext

    model, shards = folder / "imdb.bin", folder / f"{megabytes:g}MB"
    if not model.exists():
        write_lines("imdb", "train", train := folder / "imdb.train")
        settings = TUNED["imdb"] | {"thread": cores, "verbose": 0}
        fasttext.train_supervised(str(train), **settings).save_model(str(model))
    if not shards.exists():
        write_shards(draft := Path(tempfile.mkdtemp(dir=folder)), megabytes, cores)
        draft.rename(shards)
    return model, shards


def measure(command: list[object], environment: dict[str, str]) -> Figures:
    """Time a whole program, and watch the memory of all its processes."""
    import psutil

    started, most = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        words = [sys.executable, *map(str, command)]
        program = subprocess.Popen(words, env=os.environ | environment, stdout=log, stderr=log)
        parent = psutil.Process(program.pid)
        while program.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                most = max(most, sum(process.memory_info().rss for process in family))
            with suppress(subprocess.TimeoutExpired):
                program.wait(0.25)
        seconds = time.perf_counter() - started
        if program.returncode:
            log.seek(0)
            raise SystemExit(log.read())
    return {"Whole program (s)": seconds, "Peak memory (MB)": most / 1e6}


def kept_rows(folder: Path) -> set[str]:
    from fastmlp.io._files.text import cut_after, read_chunks

    blocks = (
        block
        for path in folder.glob("*.zst")
        for block in cut_after(b"\n", read_chunks(path), path.name, "a line break")
    )
    return {json.loads(line)["id"] for block in blocks for line in block.splitlines() if line}


def main() -> None:
    from fastmlp import Predictor
    from fastmlp._util.cores import usable_cores

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--megabytes", type=float, default=2000, help="of compressed input (default: 2000)")
    add("--folder", type=Path, help="keeps the model and the input between runs")
    add("--model", type=Path, help="a fastText classifier (default: one trained on the reviews)")
    add("--label", help="whose rows are kept (default: the model's first)")
    add("--threads", type=int, default=usable_cores())
    add("--repeats", type=int, default=1, help="0 only makes the input")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        scratch, cores = Path(name).resolve(), args.threads
        model, shards = prepare(args.folder or scratch, args.megabytes, cores)
        model, shards = (args.model or model).resolve(), shards.resolve()
        if not args.repeats:
            return
        label = args.label or Predictor.load(model, "r").classes_[0]
        (script := scratch / "filter.py").write_text(DATATROVE)
        ours, theirs = scratch / "ours", scratch / "theirs"
        flags = ["--keep", f"{label}:{LEAST}", "--probability", label, "--workers", cores]
        commands = {
            "fastmlp": ["-m", "fastmlp", "predict", model, shards, "-o", f"{ours}/", *flags],
            "datatrove": [script, model, shards, theirs, label, LEAST, cores, -1],
        }
        environment = {"HF_HOME": str(scratch / "cache"), "HF_HUB_OFFLINE": "1"}
        # datatrove first copies the model to its cache, which is not timed.
        measure([*commands["datatrove"][:-1], 1], environment)
        runs: dict[str, list[Figures]] = {name: [] for name in commands}
        for _ in range(args.repeats):
            for library, output in zip(commands, (ours, theirs), strict=True):
                shutil.rmtree(output, ignore_errors=True)
                figures = measure(commands[library], environment)
                size = sum(path.stat().st_size for path in output.glob("*.zst"))
                runs[library].append(figures | {"Output (MB)": size / 1e6})
        title = f"{args.megabytes:g} MB, {cores} cores, datatrove {installed('datatrove')}"
        compare(title, runs)
        first, second = kept_rows(ours), kept_rows(theirs)
        print(
            f"\nBoth kept {len(first & second):,} rows, and only one kept {len(first ^ second):,}"
        )


if __name__ == "__main__":
    main()
