"""Memory and speed on a long corpus: python -m benchmarks.billion FOLDER [--tokens N]."""

import argparse
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, Figures, in_fresh_process, peak_megabytes, timed


def write(small: Path, large: Path, tokens: int) -> Figures:
    """Repeat the text, adding to each line a word from a tail that keeps growing."""
    lines = lzma.decompress((DATA / "english.txt.xz").read_bytes()).splitlines()
    rng, each = np.random.default_rng(0), sum(len(line.split()) + 1 for line in lines)
    with large.open("wb") as file:
        for copy in range(1, -(-tokens // each) + 1):
            tail = (rng.random(len(lines)) ** 6 * 2e7 * copy).astype(int).tolist()
            text = b"".join(b"%b rare%d\n" % pair for pair in zip(lines, tail, strict=True))
            file.write(text)
            if copy == 1:
                small.write_bytes(text)
    return {"Text (MB)": large.stat().st_size / 1e6}


def train(small: Path, large: Path, threads: int) -> Figures:
    from fastmlp import Corpus, Word2Vec

    options = {"workers": threads, "cache_dir": large.parent}
    reading, corpus = timed(lambda: Corpus(large, min_count=5, **options))
    after_reading, model = peak_megabytes(), Word2Vec(**options)
    model.build_vocab(corpus)
    seconds, (_, tokens) = timed(lambda: model.train(corpus, epochs=1))
    peak, wv = peak_megabytes(), model.wv
    keys = [wv.index_to_key, wv.key_to_index, *wv.index_to_key, *wv.key_to_index.values()]
    short = Corpus(small, **options)
    short_seconds, (_, short_tokens) = timed(lambda: model.train(short, epochs=5))
    return {
        "Tokens": tokens,
        "Distinct words": corpus.encoded.vocabulary.seen.distinct,
        "Words kept": len(wv),
        "Read (s)": reading,
        "Train (s)": seconds,
        "Train (M tokens/s)": tokens / seconds / 1e6,
        "The same model on one copy (M tokens/s)": short_tokens / short_seconds / 1e6,
        "Weights (MB)": (wv.vectors.nbytes + model.syn1neg.nbytes) / 1e6,
        "Vocabulary (MB)": sum(map(sys.getsizeof, keys)) / 1e6,
        "Peak while reading (MB)": after_reading,
        "Peak (MB)": peak,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with room for 12 bytes a token")
    parser.add_argument("--tokens", type=float, default=1e9)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        files = Path(folder, "small.txt"), Path(folder, "large.txt")
        figures = in_fresh_process(write, *files, int(args.tokens))
        figures |= in_fresh_process(train, *files, args.threads)
    print("\n".join(f"{name}: {value:,.2f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
