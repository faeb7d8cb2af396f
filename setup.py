"""Builds the compiled modules. Everything else is in pyproject.toml."""

import os
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march and no -ffast-math: a wheel runs anywhere, and NaN checks keep working.
FLAGS = ["-std=c11", "-O3", "-g0", "-fno-math-errno", "-fvisibility=hidden"]
# MinGW cannot align the stack for wide vectors.
FLAGS += ["-Wa,-muse-unaligned-vector-move"] if os.name == "nt" else []
# Unlike CFLAGS, these come last, so they win. tools/sanitize.sh sets them.
FLAGS += os.environ.get("FASTMLP_CFLAGS", "").split()
HEADERS = sorted(glob("csrc/**/*.h", recursive=True) + glob("csrc/**/*.inc", recursive=True))
TEXT = [f"csrc/text/{name}.c" for name in ("buffer", "tokenizer", "unicode", "words")]
C_SOURCES = {
    "dispatch": ["csrc/kernels/*.c"],
    "fasttext": [
        "csrc/fasttext/*.c",
        "csrc/grams/index.c",
        "csrc/text/words.c",
        "csrc/text/buffer.c",
    ],
    "grams": ["csrc/grams/*.c", *TEXT],
    "long_vectors": [],
    "network": ["csrc/network/*.c"],
    "phrases": ["csrc/text/pairs.c", "csrc/text/words.c", "csrc/text/buffer.c"],
    "pieces": ["csrc/text/words.c", "csrc/text/buffer.c"],
    "replicas": [],
    "sparse": [],
    "subwords": [],
    "tfidf": ["csrc/tfidf/*.c", *TEXT],
    "tokens": ["csrc/text/unicode.c"],
    "vector_rows": ["csrc/files/*.c"],
    "word2vec": ["csrc/train/*.c"],
    "words": ["csrc/text/ids.c", "csrc/text/sort_words.c", *TEXT],
}

extensions = [
    Extension(
        f"fastmlp._native.{name}",
        [f"fastmlp/_native/{name}.pyx", *sorted(file for p in patterns for file in glob(p))],
        include_dirs=["csrc"],
        depends=HEADERS,
        extra_compile_args=FLAGS,
        libraries=["m"] if os.name == "posix" else [],
    )
    for name, patterns in C_SOURCES.items()
]
setup(
    # The kernels use GCC's extensions, which MSVC lacks.
    options={"build_ext": {"compiler": "mingw32"}} if os.name == "nt" else {},
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "boundscheck": False, "wraparound": False},
    ),
)
