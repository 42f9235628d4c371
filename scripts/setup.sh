#!/usr/bin/env bash
# Installs what a job needs and is missing: system libraries from apt, everything else into .deps/.
# Usage: scripts/setup.sh JOB...   where each function setup_JOB is a job
set -euo pipefail
cd "$(dirname "$0")/.."

deps=${INFERRY_DEPS:-.deps}
versions=scripts/versions.txt
quiet_pip=(-m pip --quiet --disable-pip-version-check)
pip=("$deps/venv/bin/python" "${quiet_pip[@]}")

say() { echo "setup: $*" >&2; }
pinned() { sed -n "s/^$1==\([^;]*\).*/\1/p" "$versions"; }

# Runs a step unless it has already succeeded with the same arguments and pins.
once() {
  local stamp="$deps/stamps/$1" wanted
  shift
  wanted=$({ echo "$PWD $*"; cat "$versions"; } | cksum)
  [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
  "$@"
  mkdir -p "$deps/stamps"
  echo "$wanted" >"$stamp"
}

# Those of the named packages that this release of the system has.
offered_by_apt() { apt-cache pkgnames | grep -Fxf <(printf '%s\n' "$@") || true; }

# Usage: apt_install [--if-offered] PACKAGE...
apt_install() {
  local is_optional=false
  if [ "$1" = --if-offered ]; then is_optional=true && shift; fi
  if ! command -v dpkg-query >/dev/null; then
    $is_optional || say "no apt here; make sure that you have the equivalents of: $*"
    return
  fi
  local package missing=() sudo=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -cx installed)" -gt 0 ] ||
      missing+=("$package")
  done
  # With no lists of packages yet, apt knows only those that are installed.
  if $is_optional && [ ${#missing[@]} -gt 0 ] && [ -n "$(apt-get indextargets)" ]; then
    mapfile -t missing < <(offered_by_apt "${missing[@]}")
  fi
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" -eq 0 ] || sudo=(sudo)
  say "installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  if $is_optional; then mapfile -t missing < <(offered_by_apt "${missing[@]}"); fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

make_venv() { python3 -m venv "$deps/venv"; }

pip_install() {
  say "installing $*"
  "${pip[@]}" install --constraint "$versions" "$@"
}

# Only the C++ libraries and data of these wheels are used, so any Python's wheel will do.
unpack_wheel_into() {
  local folder=$1 wheel=$2
  shift 2
  say "unpacking $wheel $(pinned "$wheel") into $folder"
  rm -rf "${folder:?}/$wheel"
  "${pip[@]}" install --no-deps --no-compile --only-binary=:all: --python-version 3.12 --target "$folder/$wheel" \
    "$@" "$wheel==$(pinned "$wheel")"
}

unpack_wheel() { unpack_wheel_into "$deps" "$1"; }

find_conda() { command -v micromamba || command -v mamba || command -v conda; }
have_conda() { find_conda >/dev/null; }

# Usage: conda_create FOLDER [OPTION...] PACKAGE...
conda_create() {
  "$(find_conda)" create --quiet --yes --override-channels --channel conda-forge --prefix "$(realpath -ms "$1")" \
    "${@:2}" >/dev/null
}

# PyPI's PyTorch brings gigabytes of CUDA along, so conda-forge's build for the CPU comes first. Without conda
# the environment starts empty, and pip brings PyPI's.
# Usage: make_torch_environment FOLDER CONDA_PACKAGE...
make_torch_environment() {
  rm -rf "$1"
  if have_conda; then conda_create "$@" pip; else python3 -m venv "$1"; fi
}

have_system_onnxruntime_headers() {
  [ -n "${ONNXRUNTIME_INCLUDE_DIR:-}" ] || compgen -G '/usr/include/onnxruntime*/onnxruntime_c_api.h' >/dev/null ||
    compgen -G '/usr/local/include/onnxruntime*/onnxruntime_c_api.h' >/dev/null
}

headers_from_conda() {
  have_conda && conda_create "$1/conda" --no-deps "onnxruntime-cpp=$(pinned onnxruntime-headers)=*cpu"
}

headers_from_release() {
  local version
  version=$(pinned onnxruntime-headers)
  curl --fail --silent --location --connect-timeout 20 \
    "https://github.com/microsoft/onnxruntime/releases/download/v$version/onnxruntime-linux-x64-$version.tgz" |
    tar -xz -C "$1" --wildcards '*/include/*' 2>/dev/null
}

# ONNX Runtime's wheel has the library but no headers.
fetch_onnxruntime_headers() {
  local target="$deps/onnxruntime-headers" scratch header
  if have_system_onnxruntime_headers || [ "$(cat "$target/VERSION" 2>/dev/null)" = "$(pinned onnxruntime-headers)" ]; then
    return
  fi
  say "fetching ONNX Runtime's headers"
  scratch=$(mktemp -d)
  if headers_from_conda "$scratch" || headers_from_release "$scratch"; then
    header=$(find "$scratch" -name onnxruntime_c_api.h -print -quit)
    rm -rf "$target"
    cp -RL "$(dirname "$header")" "$target"
    pinned onnxruntime-headers >"$target/VERSION"
  else
    say "found no headers for ONNX Runtime, so inferry will lack it and QNN."
    say "To add that backend, put micromamba on PATH or set ONNXRUNTIME_INCLUDE_DIR, and run make again."
  fi
  rm -rf "$scratch"
}

# What a system lacks of these, or has only in too old a version, CMake builds from its pinned source.
libraries=(
  libavcodec-dev libavdevice-dev libavformat-dev libavutil-dev libswresample-dev libswscale-dev
  libcli11-dev libcurl4-openssl-dev libfmt-dev libfreetype-dev libhwy-dev
  libjpeg-dev libmicrohttpd-dev libmosquitto-dev libonnx-dev libprotobuf-dev libssl-dev libtomlplusplus-dev
  libxxhash-dev libyaml-cpp-dev libzip-dev nlohmann-json3-dev
)

setup_build() {
  apt_install ca-certificates ccache cmake curl fonts-dejavu-core g++ make ninja-build pkg-config python3-venv xz-utils
  apt_install --if-offered "${libraries[@]}"
  setup_runtimes
}

setup_runtimes() {
  once venv make_venv
  once openvino unpack_wheel openvino
  once onnxruntime unpack_wheel onnxruntime
  setup_headers
}

setup_headers() {
  mkdir -p "$deps"
  fetch_onnxruntime_headers
}

setup_demo() {
  once demo pip_install huggingface-hub numpy onnx
  once photos unpack_wheel scikit-image
}

setup_test() {
  setup_demo
  apt_install ffmpeg libgmock-dev libgtest-dev libopencv-core-dev
  once test pip_install onnxruntime pillow pycocotools pytest pytest-xdist
  setup_servers
  setup_clients
}

setup_lint() {
  setup_test
  apt_install clang-format clang-tidy git
  once lint pip_install mypy ruff
}

# The larger jobs have a file each.
for file in scripts/setup/*.sh; do source "$file"; done

# CMake asks for these two in a build that pip or FetchContent drives, which must not call apt.
[[ ${1:-} =~ ^(headers|runtimes)$ ]] || setup_build
for job; do
  if [ "$job" = build ]; then continue; fi
  declare -F "setup_$job" >/dev/null ||
    { say "unknown job '$job'; there are: $(compgen -A function setup_ | cut -d_ -f2- | xargs)" && exit 2; }
  "setup_$job"
done
