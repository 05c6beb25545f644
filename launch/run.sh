#!/usr/bin/env bash
# Installs plomdist into .venv beside this folder, then runs it: launch/run.sh learn DATA --out ...
set -euo pipefail
source "$(dirname "$0")/install.sh"
install_plomdist ""
exec "$venv/bin/plomdist" "$@"
