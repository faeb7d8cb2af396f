#!/usr/bin/env bash
# Builds the sdist, builds the wheel from it, and runs that in an empty environment elsewhere.
# Usage: tools/check_packages.sh PYTHON, where PYTHON has the build package.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m build --outdir "$scratch" . > "$scratch/log" 2>&1 || { cat "$scratch/log"; exit 1; }
"$1" -m venv "$scratch/venv"
cd "$scratch"
venv/bin/python -m pip install -q ./*.whl
ls venv/lib/*/site-packages/fastmlp/{py.typed,_native/words.pyi} > /dev/null
venv/bin/fastmlp demo
