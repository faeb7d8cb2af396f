"""Builds the compiled modules. Everything else is in pyproject.toml."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

# No -march and no -ffast-math: a wheel runs anywhere, and NaN checks keep working.
FLAGS = ["-std=c11", "-O3", "-g0", "-fno-math-errno", "-fvisibility=hidden"]
# Unlike CFLAGS, these come last, so they win. tools/sanitize.sh sets them.
FLAGS += os.environ.get("FASTMLP_CFLAGS", "").split()
# MinGW cannot align the stack for wide vectors, and Python 3.11's headers miss that it is 64-bit.
MINGW_FLAGS = ["-Wa,-muse-unaligned-vector-move", "-DMS_WIN64"]
# Cython's support code, which would otherwise be compiled into every module.
SHARED = "fastmlp._native._cython"
CORES = min(os.cpu_count() or 1, 8)  # a compiler can take 1 GB
HEADERS = sorted(glob("csrc/**/*.h", recursive=True) + glob("csrc/**/*.inc", recursive=True))
TEXT = [f"csrc/text/{name}.c" for name in ("buffer", "tokenizer", "unicode", "words")]
C_SOURCES = {
    "centroids": [],
    "bags": ["csrc/bags/*.c", "csrc/fasttext/labels.c", "csrc/train/random.c"],
    "dispatch": ["csrc/kernels/*.c"],
    "fasttext": [
        "csrc/fasttext/labels.c",
        "csrc/fasttext/vectors.c",
        "csrc/grams/index.c",
        "csrc/text/words.c",
        "csrc/text/buffer.c",
    ],
    "fasttext_lines": ["csrc/fasttext/lines.c", "csrc/text/words.c", "csrc/text/buffer.c"],
    "grams": ["csrc/grams/*.c", *TEXT],
    "json_lines": ["csrc/files/json_lines.c"],
    "linear": [],
    "long_vectors": [],
    "network": ["csrc/network/*.c"],
    "phrases": ["csrc/text/pairs.c", "csrc/text/words.c", "csrc/text/buffer.c"],
    "pieces": ["csrc/text/words.c", "csrc/text/buffer.c"],
    "replicas": [],
    "sparse": [],
    "subwords": [],
    "tfidf": ["csrc/tfidf/*.c", *TEXT],
    "tokens": ["csrc/text/unicode.c"],
    "vector_rows": ["csrc/files/vector_rows.c"],
    "word2vec": ["csrc/train/*.c"],
    "words": ["csrc/text/ids.c", "csrc/text/sort_words.c", *TEXT],
}


def use_clang_cl(compiler):
    """Compile with Visual Studio's Clang, since the kernels use extensions that cl.exe lacks."""
    compiler.initialize()
    tools = Path(compiler.cc).parents[5]  # above MSVC/VERSION/bin/HOST/TARGET/cl.exe
    compiler.cc = shutil.which("clang-cl", path=tools / "Llvm/x64/bin") or shutil.which("clang-cl")
    if not compiler.cc:
        raise SystemExit(
            'fastmlp needs clang-cl 19 or later: add "C++ Clang Compiler for Windows" in the '
            "Visual Studio Installer"
        )


class BuildInParallel(build_ext):
    """Compiles each file once, however many modules have it, and on every core."""

    def object_of(self, source):
        """Return a source's compiled file."""
        return self.compiler.object_filenames([source], output_dir=self.build_temp)[0]

    def compile(self, source):
        """Compile a source, unless that has been done."""
        if self.force or newer_group([source, *HEADERS], self.object_of(source)):
            self.compiler.compile(
                [source], self.build_temp, include_dirs=["csrc"], extra_postargs=self.flags
            )

    def build_extensions(self):
        """Compile, and then link."""
        self.flags, link_flags = FLAGS, []
        if self.compiler.compiler_type == "msvc":
            use_clang_cl(self.compiler)
            self.flags = [f"/clang:{flag}" for flag in FLAGS]
        elif self.compiler.compiler_type == "mingw32":
            self.flags, link_flags = MINGW_FLAGS + FLAGS, ["-static"]  # so no DLL must be shipped
        sources = {source for extension in self.extensions for source in extension.sources}
        # The kernels take longest, so they start first.
        ordered = sorted(sources, key=lambda source: ("target_" not in source, source))
        with ThreadPoolExecutor(self.parallel or CORES) as threads:
            list(threads.map(self.compile, ordered))
        for linked in map(copy, self.extensions):
            objects = list(map(self.object_of, linked.sources))
            linked.sources, linked.extra_objects, linked.depends = [], objects, objects
            linked.extra_link_args = link_flags
            self.build_extension(linked)


extensions = [
    Extension(
        f"fastmlp._native.{name}",
        [f"fastmlp/_native/{name}.pyx", *sorted(file for p in patterns for file in glob(p))],
        libraries=["m"] if os.name == "posix" else [],
    )
    for name, patterns in C_SOURCES.items()
]
# Cython's worker processes may import this file.
if __name__ == "__main__":
    setup(
        cmdclass={"build_ext": BuildInParallel},
        ext_modules=cythonize(
            [*extensions, Extension(SHARED, ["build/cython/_cython.c"])],
            shared_utility_qualified_name=SHARED,
            nthreads=CORES,
            build_dir="build/cython",
            compiler_directives={"language_level": 3, "boundscheck": False, "wraparound": False},
        ),
    )
