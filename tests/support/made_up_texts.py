"""Made-up words and texts, whose right answers are known."""

import random
import string


def made_up_words(count, rng):
    return ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(count)]


def topical(n_texts, seed, n_classes=2, signal=0.3, length=10):
    """Return texts and classes. Each word is one of its class's with the chance `signal`."""
    words, rng = made_up_words(40 * n_classes + 300, random.Random(0)), random.Random(seed + 1)
    y = [n % n_classes for n in range(n_texts)]

    def word(label):
        return rng.choice(words[40 * label : 40 * label + 40] if rng.random() < signal else words)

    return [" ".join(word(label) for _ in range(length)) for label in y], y
