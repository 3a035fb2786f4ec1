#!/usr/bin/env bash
# Installs what building and testing need on Debian or Ubuntu. Does nothing if it is all there.
# Arguments are further packages.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(build-essential cmake ninja-build python3-venv
  libcjson-dev libcmocka-dev libxxhash-dev
  libjpeg-dev libpng-dev libwebp-dev zlib1g-dev libfreetype-dev fonts-dejavu-core
  pkg-config libavformat-dev libavcodec-dev libswscale-dev "$@")

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "setup: there is no apt here; install your system's forms of: ${packages[*]}" >&2
    return
  fi
  local missing=() sudo=() package
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${missing[@]}"
}

# Building for a GPU needs NVRTC. Without a toolkit, take the one from PyPI that the driver can use.
install_nvrtc() {
  local cuda package
  cuda=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p') || true
  [[ $cuda ]] || return 0
  compgen -G "/usr/local/cuda-$cuda*/lib64/libnvrtc.so*" >/dev/null && return
  compgen -G ".venv/lib/python*/site-packages/nvidia/*/lib/libnvrtc.so.$cuda*" >/dev/null && return
  package="nvidia-cuda-nvrtc==$cuda.*"
  ((cuda >= 13)) || package=nvidia-cuda-nvrtc-cu$cuda
  if python3 -m venv .venv && .venv/bin/python -m pip install --quiet "$package"; then
    echo "setup: NVRTC is in .venv; run 'source .venv/bin/activate' before build/ingot"
  else
    echo "setup: could not install $package, so engines will be built for the CPU alone" >&2
  fi
}

install_packages
install_nvrtc
