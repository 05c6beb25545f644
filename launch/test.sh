#!/usr/bin/env bash
# Installs plomdist and its test tools, MPICH's mpiexec included, into .venv; then passes its arguments to pytest.
set -euo pipefail
source "$(dirname "$0")/install.sh"
install_plomdist "[test]"
cd "$root"
PATH="$venv/bin:$PATH" exec python -m pytest -n 2 "$@"
