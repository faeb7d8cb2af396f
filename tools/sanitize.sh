#!/usr/bin/env bash
# Builds a copy of the package under AddressSanitizer and UBSan (Linux), and runs it.
# Usage, with the test environment's python first on PATH:
#   tools/sanitize.sh test [pytest's arguments]           GCC
#   tools/sanitize.sh fuzz TARGET [libFuzzer's flags]     Clang and atheris
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mode=$1
shift

# Python's own flags define signed overflow, which would hide it.
flags="-O1 -g1 -DFM_SMALL_CODE -fno-wrapv -fsanitize=address,undefined -fno-sanitize-recover=all"
if [ "$mode" = fuzz ]; then
    export CC=clang LDSHARED="clang -shared"
    # Cython's own code adds zero to null pointers.
    flags="$flags -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow"
    runtime=$(python -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so
else
    export CC=gcc LDFLAGS=-fsanitize=address,undefined
    # The sanitizer must find C++'s exception handler as it starts; SciPy and matplotlib throw.
    runtime="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
fi

copy="$root/build/$mode"
mkdir -p "$copy"
(cd "$root" && tar -c --exclude='*.so' --exclude=__pycache__ \
    setup.py pyproject.toml README.md csrc docs examples fastmlp tests tools) | tar -x -C "$copy"
cd "$copy"
FASTMLP_CFLAGS=$flags python setup.py -q build_ext --inplace

# Python never frees everything, and its own allocator would hide overruns.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc
export LD_PRELOAD=$runtime PYTHONPATH=$copy
if [ "$mode" = fuzz ]; then
    exec python tools/fuzz.py "$@"
fi
# The sanitizers make tests several times slower, so each gets longer.
exec python -m pytest -q --capture=sys -m "not memory" --timeout=900 -o faulthandler_timeout=960 "$@"
