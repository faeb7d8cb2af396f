"""Fuzz a parser: tools/sanitize.sh fuzz TARGET [libFuzzer's flags]."""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["fastmlp"]):
    import fastmlp
    from tests.support import fuzzing

    for name in fastmlp.__all__:  # they load lazily
        getattr(fastmlp, name)

name, *flags = sys.argv[1:]
with tempfile.TemporaryDirectory() as folder:
    for number, seed in enumerate(fuzzing.seeds_of(name)):
        for first in range(17):
            Path(folder, f"{number}-{first}").write_bytes(bytes([first]) + seed)
    length = {"model": 25, "gensim": 3000}.get(name, 1000)
    usual = ["-timeout=20", "-len_control=0", f"-max_len={length}", f"-artifact_prefix={name}-"]
    target = fuzzing.TARGETS[name]
    atheris.Setup([sys.argv[0], folder, *usual, *flags], lambda data: target(data or b"\0"))
    atheris.Fuzz()
