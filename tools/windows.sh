#!/usr/bin/env bash
# On x86-64 Linux: cross-compiles for Windows with MinGW, and runs the tests with a Windows Python
# under Wine. Needs wine, gcc-mingw-w64-x86-64 and micromamba, and the checks' python first on PATH.
# Usage: tools/windows.sh [pytest's arguments]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/windows
unset PYTHONPATH
version=$(python -c "import sys; print('%d.%d' % sys.version_info[:2])")
export WINEPREFIX=$work/wine WINEDEBUG=-all WINEPATH=$work/python/Library/bin

if [ ! -f "$work/ready" ]; then
    micromamba create -q -y -p "$work/python" --platform win-64 --no-pyc -c conda-forge "python=$version"
    install="python -m pip install -q --target $work/python/Lib/site-packages"
    # pip judges a requirement's platform by this machine, so colorama and tzdata must be named.
    # fasttext-community is the fastText binding that has Windows wheels.
    $install --only-binary :all: --platform win_amd64 numpy scipy scikit-learn safetensors tqdm xopen \
        webencodings skops pytest-timeout \
        colorama tzdata pytest hypothesis matplotlib gensim pandas polars pyarrow python-calamine \
        openpyxl tokenizers huggingface_hub fasttext-community
    $install --no-deps seqeval
    # Modules written in Rust take random numbers from a library that Wine 8 lacks.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$work/random.def"
    x86_64-w64-mingw32-gcc -shared "$work/random.def" -o "$work/python/bcryptprimitives.dll"
    winecfg -v win10
    wineserver --wait
    touch "$work/ready"
fi
mkdir -p "$work/tree"
(cd "$root" && git ls-files -z | xargs -0 cp --parents -p -t "$work/tree")
cd "$work/tree"
# Some tests start Python in other folders.
echo ../../../tree > "$work/python/Lib/site-packages/fastmlp.pth"

CC=x86_64-w64-mingw32-gcc LDSHARED="x86_64-w64-mingw32-gcc -shared -static" SETUPTOOLS_EXT_SUFFIX=.pyd \
    FASTMLP_CFLAGS="-DMS_WIN64 -Wa,-muse-unaligned-vector-move" CPPFLAGS="-I$work/python/include" \
    python setup.py -q build_ext --inplace -L "$work/python/libs" -l "python${version/./}"

# Wine's own C library lacks functions that NumPy calls, so Microsoft's is used. That takes pipes
# for its standard streams, and not Linux's files. The memory tests need Linux's accounts of memory.
true | WINEDLLOVERRIDES=ucrtbase=n,b wine ../python/python.exe -m pytest -q -m "not memory" "$@" 2>&1 | cat
