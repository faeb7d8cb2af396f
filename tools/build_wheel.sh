#!/usr/bin/env bash
# On x86-64 Linux: builds a manylinux_2_28 wheel into dist/, and runs the demo from it with no
# compiler on PATH. Needs micromamba, and the checks' python first on PATH.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
cd "$scratch"

# This GCC links against the old glibc's libraries.
micromamba create -q -y -p ./gcc -c conda-forge gcc_linux-64=13 sysroot_linux-64=2.28 patchelf
gcc=$scratch/gcc/bin/x86_64-conda-linux-gnu-gcc
CC=$gcc LDSHARED="$gcc -shared -s" python -m build --outdir . "$root" > log 2>&1 || { cat log; exit 1; }
python -m venv tools
tools/bin/python -m pip install -q auditwheel
PATH=$PATH:$scratch/gcc/bin tools/bin/auditwheel repair --plat manylinux_2_28_x86_64 -w repaired ./*.whl

python -m venv user
PATH=$scratch/user/bin pip install -q --only-binary :all: repaired/*.whl
PATH=$scratch/user/bin fastmlp demo
mkdir -p "$root/dist"
cp -v repaired/*.whl "$root/dist"
