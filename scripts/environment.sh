# Sourced from the checkout's root. `environment DIR EXTRAS` makes a virtual environment with the
# checkout installed in it, unless DIR is up to date, and puts it on PATH. It needs no root.

environment() {
  local dir=$1 extras=$2 python=${PYTHON:-python3} wanted
  wanted="$PWD $extras $(cksum <pyproject.toml)"
  if [ "$(cat "$dir/installed" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing lactoscreen[$extras] in $dir ..." >&2
    if "$python" -c 'import ensurepip' 2>/dev/null; then
      "$python" -m venv "$dir"
    else
      # Debian and Ubuntu leave pip out of their Python. Its wheel can be had without root.
      "$python" -m venv --without-pip "$dir"
      pip_from_apt "$dir" >&2
    fi
    "$dir/bin/python" -m pip install --quiet --editable ".[$extras]" >&2
    echo "$wanted" >"$dir/installed"
  fi
  # pip compiles what it copies, but not an editable checkout.
  "$dir/bin/python" -m compileall -q edge fleet quantize >&2
  PATH="$PWD/$dir/bin:$PATH"
}

pip_from_apt() (
  python="$PWD/$1/bin/python"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  mkdir -p lists/partial cache
  apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache")
  "${apt[@]}" update
  "${apt[@]}" download python3-pip-whl
  dpkg -x python3-pip-whl_*.deb .
  wheel=$(echo usr/share/python-wheels/pip-*.whl)
  PYTHONPATH=$wheel "$python" -m pip install --quiet --no-index --ignore-installed "$wheel"
)
