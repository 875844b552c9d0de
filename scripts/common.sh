# Sourced by the other scripts: moves to the top of the checkout, and says how to install things.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of these Debian or Ubuntu packages that are missing.
need_packages() {
  command -v dpkg-query >/dev/null || return 0
  local missing=() package sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *" installed" ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_tools() {
  need_packages g++ make cmake ninja-build python3-pip python3-venv libcli11-dev nlohmann-json3-dev "$@"
}

# Puts the packages of requirements-dev.txt on PATH, in .venv unless an environment is active.
need_python_tools() {
  if [[ -z ${VIRTUAL_ENV:-} ]]; then
    export VIRTUAL_ENV=$PWD/.venv
    if ! cmp -s requirements-dev.txt .venv/requirements.txt; then
      python3 -m venv .venv
      .venv/bin/pip install --quiet --disable-pip-version-check --no-compile -r requirements-dev.txt
      cp requirements-dev.txt .venv/requirements.txt
    fi
  fi
  export PATH=$VIRTUAL_ENV/bin:$PATH
}
