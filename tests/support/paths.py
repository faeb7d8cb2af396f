"""Where the checkout and the tests' data files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved"
