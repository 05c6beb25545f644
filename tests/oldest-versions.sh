#!/usr/bin/env bash
# Installs the oldest version that pyproject.toml allows of each dependency, into a temporary environment, and runs
# the tests there. Its arguments go to pytest. It needs Python 3.11, for which those versions have wheels.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT
"${PYTHON:-python3.11}" -m venv "$venv"
grep -oE '"[A-Za-z0-9_-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' | sort -u >"$venv/oldest.txt"
"$venv/bin/pip" install --quiet --constraint "$venv/oldest.txt" ".[test]"
PATH="$venv/bin:$PATH" python -m pytest "$@"
