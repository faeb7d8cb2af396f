"""The texts and the settings of the models that these tests share."""

import numpy as np

WORDS = [f"{stem}{n}" for stem in ("w", "żółw", "猫", "🙂x", "a\u00a0") for n in range(60)]
SUBWORDS, PAIRS = {"minn": 1, "maxn": 4, "bucket": 500}, {"wordNgrams": 3, "bucket": 500}
# Each model's settings for training, and for quantising.
MODELS = {
    "softmax": ({"dim": 5}, None),
    "softmax.ftz": ({"dim": 16, **PAIRS}, {"qnorm": True, "qout": True}),
    "hs": ({"dim": 83, **SUBWORDS, **PAIRS}, None),
    "hs.ftz": ({"dim": 7, **SUBWORDS, **PAIRS}, {"qnorm": True, "cutoff": 400, "dsub": 3}),
    "ova": ({"dim": 16, **SUBWORDS, "label": "#"}, None),
    "ova.ftz": ({"dim": 4}, {"cutoff": 280, "qout": True, "dsub": 5}),
    "ns": ({"dim": 9, **PAIRS}, None),
    "ns.ftz": ({"dim": 6, **SUBWORDS}, {}),
}
# With under ten threads, fastText leaves part of its matrix uninitialised.
TRAINING = {"thread": 12, "verbose": 0}
RNG = np.random.default_rng(0)
TEXTS = [
    *(" ".join(RNG.choice([*WORDS, "new", "żó", "猫猫"], n)) for n in [*range(1, 30), 900]),
    *("", " \t ", "w1\tw2\rw3\vw4\fw5\0w6\x1cw7", "w1 </s> w2", "<", "x" * 1500 + " w1"),
    *("__label__1 w1 __label__none w2 #1 #none", " " * 1023 + "w1 w2"),
]


def labelled_lines(prefix):
    rng = np.random.default_rng(1)
    labels = [*range(260), *rng.zipf(1.5, 140) % 260]
    lines = [[f"{prefix}{label}", *rng.choice(WORDS, 8)] for label in labels]
    return "".join(
        " ".join(line + [f"{prefix}1"] * (n % 9 == 0)) + "\n" for n, line in enumerate(lines)
    )
