"""Extracts parties, dates, amounts and governing law from contracts.

The contracts are generated from a few templates, so the scores are far above what real ones give.
"""

import argparse
import calendar
import random
import re

from fastmlp import WindowTagger

CLAUSES = [
    "This Agreement is made on {DATE} between {PARTY} and {PARTY} .",
    "{PARTY} , as Supplier , shall invoice {PARTY} no later than {DATE} .",
    "The Buyer shall pay {AMOUNT} to {PARTY} within 30 days of {DATE} .",
    "A late fee of {AMOUNT} applies under Section 12 .",
    "This Agreement is governed by the laws of {LAW} .",
    "The law of {LAW} applies to any dispute , and notices go to the office in {place} .",
    "Each Party shall keep the Confidential Information secret for 5 years .",
]
PLACES = ["Delaware", "New York", "England and Wales", "Ontario", "Singapore", "New South Wales"]


def invent(kind: str) -> str:
    name = "".join(random.choice("bdklmnrstv") + random.choice("aeiou") for _ in range(3)).title()
    month, day = calendar.month_name[random.randint(1, 12)], random.randint(1, 28)
    return random.choice(
        {
            "PARTY": [f"{name} Ltd", f"{name} Holdings LLC", f"{name} Inc."],
            "DATE": [f"{day} {month} 2031", f"{month} {day} , 2029"],
            "AMOUNT": [
                f"$ {random.randint(1, 9999) * 250:,}",
                f"EUR {random.randint(1, 999) * 50:,}",
            ],
        }.get(kind, PLACES)
    )


def clause() -> tuple[list[str], list[str]]:
    tokens, tags = [], []
    for word in random.choice(CLAUSES).split():
        kind = found[1] if (found := re.fullmatch(r"\{(\w+)\}", word)) else ""
        words = invent(kind).split() if kind else [word]
        tokens += words
        tags += [f"{'BI'[n > 0]}-{kind}" if kind.isupper() else "O" for n in range(len(words))]
    return tokens, tags


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=2000, help="clauses to generate")
random.seed(0)
sentences, tags = zip(*(clause() for _ in range(parser.parse_args().rows)), strict=True)
cut = len(sentences) * 4 // 5
tagger = WindowTagger(random_state=0).fit(sentences[:cut], tags[:cut])
print(f"Span F1 on generated clauses: {tagger.score(sentences[cut:], tags[cut:]):.3f}\n")

contract = (
    "This Agreement is made on 3 March 2030 between Quarzon Holdings LLC and Fenwyx Ltd. The "
    "Buyer shall pay $48,500 to Fenwyx Ltd. This Agreement is governed by the laws of Scotland."
)
print(contract, end="\n\n")
for span in tagger.extract(contract):
    print(f"{span.label:7}{span.start:4} to {span.end:<4} {span.text}")
