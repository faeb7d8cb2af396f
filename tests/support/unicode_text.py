"""Text for property tests."""

import sys
import unicodedata

from hypothesis import strategies as st

# Characters that both this Python and the tokenizer's Unicode 15.1 know.
if tuple(map(int, unicodedata.unidata_version.split("."))) <= (15, 1, 0):
    category = unicodedata.category
else:
    category = unicodedata.ucd_3_2_0.category
KNOWN = [c for c in map(chr, range(sys.maxunicode + 1)) if category(c) not in ("Cn", "Cs", "Co")]
TRICKY = "aAeEİıΣσς'.: _-1½ȺȾ\u0301\u0323\u0307\u0345\u0344\u05b0\u093c\u094d\u0915\u0958\u212b"
TRICKY += "\u1100\u1161\u11a8\uac00\u0b47\u0b3e\u0f73\xa0\u2003\x85\x1c\u200d\U0001d15e"
texts = st.text(st.sampled_from(TRICKY) | st.sampled_from(KNOWN), max_size=30)
