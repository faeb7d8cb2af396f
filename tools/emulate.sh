#!/usr/bin/env bash
# On x86-64 Linux: the kernel tests on NEON, then the wheel on a CPU without AVX, both under QEMU.
# Needs qemu-user, gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and micromamba, and the checks'
# python first on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
version=$(python -c "import sys; print('%d.%d' % sys.version_info[:2])")

mkdir "$scratch/tree"
git ls-files -z | xargs -0 cp --parents -t "$scratch/tree"
cd "$scratch/tree"

CONDA_OVERRIDE_GLIBC=2.28 micromamba create -q -y -p ../arm --platform linux-aarch64 --no-pyc \
    -c conda-forge "python=$version"
python -m pip install -q --target "../arm/lib/python$version/site-packages" --upgrade --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    numpy scipy scikit-learn safetensors tqdm xopen webencodings pytest pytest-timeout hypothesis
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" SETUPTOOLS_EXT_SUFFIX=.so \
    CPPFLAGS="-I$scratch/arm/include/python$version" python setup.py -q build_ext --inplace
arm=(qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu ../arm/bin/python)
"${arm[@]}" -m fastmlp info | grep "set.*neon"
"${arm[@]}" -m pytest -q --timeout=3000 -o faulthandler_timeout=3060 -k "neon or tokenizer" \
    tests/embeddings/training/test_{word2vec_kernel,extra_inputs_kernel,replicas}.py \
    tests/network/test_{lbfgs,network_kernel,chain_kernel}.py \
    tests/test_sparse.py tests/text/test_tokenizer.py

rm -r build fastmlp/_native/*.so
python -m build --wheel --outdir .. > ../log 2>&1 || { cat ../log; exit 1; }
cd ..
python -m venv old
old/bin/python -m pip install -q ./*.whl
old=(qemu-x86_64 -cpu Nehalem old/bin/python -m fastmlp)
"${old[@]}" info | grep "set.*portable"
# The demo would take many minutes here.
"${old[@]}" embed tree/docs/*/*.md --tokenize --sg -o vectors.bin
"${old[@]}" similar vectors.bin model
grep -E '^.{40}' tree/docs/guides/text/{tagging,shards}.md | sed 's/^/__label__/; s/:/ /' > pages.txt
"${old[@]}" train pages.txt -o pages.model
