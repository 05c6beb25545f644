# Sourced by run.sh and test.sh. Set PYTHON to choose the interpreter.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

install_plomdist() {
  local stamp="$venv/installed$1.toml" python=${PYTHON:-python3}
  cmp -s "$root/pyproject.toml" "$stamp" && return
  if [ ! -x "$venv/bin/pip" ]; then
    "$python" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("plomdist needs Python 3.11 or later: set PYTHON.")'
    "$python" -m venv "$venv"
  fi
  echo "Installing plomdist$1 into $venv" >&2
  "$venv/bin/pip" install --quiet --editable "$root$1" >&2
  cp "$root/pyproject.toml" "$stamp"
}
