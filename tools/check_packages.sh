#!/usr/bin/env bash
# Installs the package into empty environments elsewhere, and runs the demo in each.
# Usage: tools/check_packages.sh PYTHON [wheel] [sdist] [git] [oldest]
#   wheel   built from the sdist          git     the last commit, by URL
#   oldest  the wheel, with the least declared version of each dependency and of each extra
#           that users install; it also runs most tests
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

least_versions() {
    "$python" - "$root/pyproject.toml" <<'END'
import sys
import tomllib

with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
requirements = project["dependencies"]
for extra, packages in project["optional-dependencies"].items():
    if extra not in ("test", "bench"):
        requirements += [name for name in packages if not name.startswith("fastmlp[")]
print("\n".join(requirements).replace(">=", "=="))
END
}

"$python" -m venv "$scratch/builder"
least_versions > "$scratch/least.txt"
cd "$scratch"
builder/bin/python -m pip install -q build
builder/bin/python -m build --outdir . "$root" > log 2>&1 || { cat log; exit 1; }
wheel=$(echo ./*.whl)

for route in "$@"; do
    case $route in
        wheel) what=("$wheel") ;;
        sdist) what=(./*.tar.gz) ;;
        git) what=("git+file://$root") ;;
        oldest) what=("${wheel}[test]" --constraint least.txt) ;;
    esac
    builder/bin/python -m venv "$route"
    "$route/bin/python" -m pip install -q --no-cache-dir "${what[@]}"
    ls "$route"/lib/*/site-packages/fastmlp/{py.typed,_native/words.pyi} > /dev/null
    "$route/bin/fastmlp" demo
    if [ "$route" = oldest ]; then
        cp -r "$root"/{tests,docs,examples,README.md,pyproject.toml} .
        # These take half of the time, and test our own kernels and scores rather than a library.
        slow=(embeddings/training network training/test_{unlike_data,continuing}.py
            models/test_tagger_{calibration,offsets}.py test_{examples,limits,fuzzing,safety}.py)
        oldest/bin/python -m pytest -q tests "${slow[@]/#/--ignore=tests/}"
    fi
    echo "$route: works on $("$route/bin/python" -V)"
done
