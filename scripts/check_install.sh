#!/usr/bin/env bash
# Install edgegram from a built wheel and from git+file://, and use each away from the checkout.
# The git install sees only what is committed.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

check() {
    local venv=$scratch/$1 source=$2
    echo "== installing from $source"
    "$python" -m venv "$venv"
    "$venv/bin/pip" install --quiet "$llama_wheel" "$source"
    local edgegram=$venv/bin/edgegram

    "$edgegram" --version
    "$edgegram" doctor
    "$edgegram" models list | grep granite-4.0-350m
    echo '{"a": [1, 2]}' | "$edgegram" check --grammar json
    local status=0
    echo '{"a": [1, 2}' | "$edgegram" check --grammar json || status=$?
    test "$status" = 1
    # The server is an extra: without it, the command says how to get it.
    status=0
    "$edgegram" serve 2>serve.log || status=$?
    test "$status" = 2
    grep 'server' serve.log
    echo "I love this phone" | "$edgegram" extract -m smollm2-135m -s sentiment >result.json
    "$edgegram" check --schema sentiment result.json
    cat result.json
}

llama_wheel=$("$python" "$project/scripts/set_up.py" --venv "$scratch/tools" --llama-wheel)
"$scratch/tools/bin/pip" install --quiet build
# `build` makes the wheel from a source archive, so this checks both.
"$scratch/tools/bin/python" -m build --outdir dist "$project" >build.log || { cat build.log; exit 1; }

check from-wheel "$scratch"/dist/*.whl
check from-git "git+file://$project"
