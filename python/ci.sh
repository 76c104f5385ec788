#!/usr/bin/env bash
# Builds the wheel, installs it and checks it. It needs Rust, Python 3 and, for torch.compile, a C++
# compiler, and installs the rest under target/ci. The tests that need a GPU run if there is one.
set -euo pipefail
cd "$(dirname "$0")/.."

step() {
    printf '\n== python [%s s] %s\n' "$SECONDS" "$*"
    "$@"
}

work=$PWD/target/ci/python
step python3 -m venv "$work/environment"
export PATH=$work/environment/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1
step pip install --quiet --no-compile --requirement python/requirements.txt

step ruff check python
step ruff format --check python
step cargo clippy --locked --package kinscan-python -- -D warnings

rm -rf "$work/wheels"
step maturin build --locked --profile dev --out "$work/wheels"
step pip install --quiet --force-reinstall --no-deps "$work"/wheels/kinscan-*-abi3-*.whl

export MYPY_CACHE_DIR=$work/mypy
step mypy --config-file python/mypy.ini python/kinscan python/examples
step python -m mypy.stubtest kinscan._native
step pytest --quiet -p no:cacheprovider
# The command that pip installed must pass the binary's own tests.
step env KINSCAN_BINARY="$work/environment/bin/kinscan" cargo test --locked --quiet --test cli
