"""Train word vectors and a classifier on the comments and docstrings of Python's own library."""

import argparse

from fastmlp import workflows
from fastmlp.cli._output import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments: there are none."""


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    result = workflows.demo()
    losses, classifier = result["loss_history"], result["classifier"]
    n_packages, n_held_out = classifier.pop("packages"), classifier.pop("held_out")
    lines = [
        f"Read {result['tokens']:,} tokens of comments and docstrings from Python's library.",
        f"Trained {result['words']:,} skip-gram vectors for {len(losses)} epochs in "
        f"{result['train_seconds']:.1f} s ({workflows.describe_machine()['instruction_set']}); "
        f"the loss fell from {losses[0]:.2f} to {losses[-1]:.2f}.",
        "",
        *(f"{word:>9}:  {', '.join(nearest)}" for word, nearest in result["neighbours"].items()),
        "",
        f"Learned in {classifier['seconds']:.1f} s which of {n_packages} packages a passage is "
        f"from: {classifier['accuracy']:.0%} of {n_held_out:,} new ones are right, "
        f"against {classifier['majority']:.0%} for the commonest.",
        "",
        *(f"{label:>15}:  {text}" for text, label in classifier["guesses"].items()),
        "",
        "On your own text:  fastmlp embed text.txt --tokenize --sg -o vectors.bin",
        "                   fastmlp train labelled.csv -o labels.model",
    ]
    show(args.json, result, lines)
