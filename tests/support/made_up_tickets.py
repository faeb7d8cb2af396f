"""Made-up support tickets, whose answers need both their text and their columns."""

import numpy as np
import pandas as pd

WORDS = {
    "refund": ["refund", "charged", "invoice", "overcharged", "payment", "billing", "receipt"],
    "outage": ["down", "outage", "unreachable", "timeout", "crashed", "offline", "error"],
    "login": ["password", "locked", "login", "reset", "signin", "code", "account"],
    "delivery": ["parcel", "courier", "shipping", "late", "tracking", "arrived", "package"],
}
PLANS = ["free", "team", "enterprise"]


def made_up_tickets(n_rows, seed=0, noise=0.05):
    """Return a frame, each ticket's priority, and the hours that it took.

    What a column means depends on the topic, which only the text tells. `region` says nothing.
    """
    rng = np.random.default_rng(seed)
    topics = rng.choice(list(WORDS), n_rows)
    texts = []
    for topic in topics:
        others = [f"w{n}x" for n in rng.zipf(1.3, rng.integers(4, 16)) % 3000]
        texts.append(" ".join(rng.permutation([*rng.choice(WORDS[topic], 2), *others])))
    amount = np.round(rng.lognormal(4, 1.5, n_rows), 2)
    balance = np.round(rng.standard_t(2, n_rows) * 100, 2)
    days = rng.integers(0, 15, n_rows).astype(float)
    plan, is_repeat = rng.choice(PLANS, n_rows, p=[0.5, 0.3, 0.2]), rng.random(n_rows) < 0.3
    days[rng.random(n_rows) < 0.1] = np.nan

    level = np.select(
        [topics == "refund", topics == "outage", topics == "login"],
        [
            (amount > 30).astype(int) + (amount > 200),
            (plan != "free").astype(int) + (plan == "enterprise"),
            is_repeat.astype(int) + (balance < -50),
        ],
        np.where(np.isnan(days), 2, days > 6),
    )
    hours = 10 + 4 * level + 2 * np.log(amount) + 5 * (topics == "outage") + rng.normal(size=n_rows)
    level = np.where(rng.random(n_rows) < noise, rng.integers(3, size=n_rows), level)
    frame = pd.DataFrame({"text": texts, "amount": amount, "balance": balance, "days": days})
    frame["plan"], frame["is_repeat"] = pd.Categorical(plan), is_repeat
    frame["region"] = pd.Categorical(rng.choice([f"r{n}" for n in range(30)], n_rows))
    return frame, np.array(["low", "normal", "urgent"])[level], hours
