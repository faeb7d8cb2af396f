"""Run fastmlp and its peers side by side: python -m benchmarks.compare [TEXT]."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks import (
    corpora,
    documents,
    events,
    fasttext_models,
    fasttext_training,
    few_labels,
    grid,
    large_texts,
    large_vocabulary,
    limits,
    many_cores,
    mlp,
    replicas,
    scaling,
    subwords,
    text_models,
    texts,
    tfidf,
    unlabelled,
    vectors,
    wide,
    word2vec,
)
from benchmarks.harness import DATA, installed

ENGLISH = DATA / "english.txt.xz"
# Without that text, Word2Vec and TF-IDF are timed on this many made-up tokens.
MADE_UP_TOKENS = 10_000_000
SUITES = {
    "word2vec": word2vec,
    "large-vocabulary": large_vocabulary,
    "corpora": corpora,
    "grid": grid,
    "scaling": scaling,
    "many-cores": many_cores,
    "subwords": subwords,
    "documents": documents,
    "vectors": vectors,
    "events": events,
    "replicas": replicas,
    "tfidf": tfidf,
    "mlp": mlp,
    "text": text_models,
    "wide": wide,
    "few-labels": few_labels,
    "unlabelled": unlabelled,
    "large-text": large_texts,
    "fasttext-models": fasttext_models,
    "fasttext-training": fasttext_training,
}


def main() -> None:
    # Imported here, since each measured process imports this module too.
    from fastmlp._util.cores import usable_cores
    from fastmlp.io._files.text import read_chunks, to_utf8
    from fastmlp.workflows import describe_machine

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", type=Path, default=ENGLISH)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument(
        "--scaling", dest="only", action="store_const", const=["scaling"], help="--only scaling"
    )
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--peer-repeats", type=int, help="fewer runs of the slow peers")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run here")
    for suite in (
        word2vec,
        corpora,
        grid,
        many_cores,
        replicas,
        text_models,
        wide,
        few_labels,
        unlabelled,
        large_texts,
        fasttext_models,
        fasttext_training,
    ):
        suite.add_arguments(parser)
    args = parser.parse_args()
    if not (has_text := args.text.is_file()) and args.text != ENGLISH:
        parser.error(f"{args.text} is not a file")

    peers = {peer: installed(peer) for name in args.only for peer in SUITES[name].PEERS}
    report = describe_machine() | {peer: found for peer, found in peers.items() if found}
    report |= {"text": args.text.name if has_text else "made up", "threads": args.threads}
    report |= {name: round(value, 1) for name, value in limits.measure(args.threads).items()}
    print("\n".join(f"{name}: {value}" for name, value in report.items()))
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "text.txt")
        if has_text:
            # Unpacked first, so that neither side is timed on decompression.
            with text.open("wb") as file:
                file.writelines(to_utf8(read_chunks(args.text), str(args.text)))
        else:
            texts.write_topics(text, MADE_UP_TOKENS)
        for name in args.only:
            if missing := [peer for peer in SUITES[name].PEERS if not peers[peer]]:
                print(f"\nSkipped {name}, which needs {' and '.join(missing)}.")
                continue
            try:
                report[name] = SUITES[name].run(args, text, Path(folder))
            except FileNotFoundError as error:
                if str(DATA) not in str(error):
                    raise
                print(f"\nSkipped the rest of {name}; set FASTMLP_DATA. {error}")
    if args.json:
        args.json.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
