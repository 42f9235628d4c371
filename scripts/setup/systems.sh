# Other Debians, in which tests/release installs the packages. Each is a folder `bare`, and layers that
# tests/release/enter.sh lays over it. They hold all that the tests need, so that those ask no registry.
systems=$deps/systems

enter_system() { INFERRY_SYSTEMS=$systems tests/release/enter.sh "$@"; }

# Usage: make_system SYSTEM SUITE ARCHITECTURE
make_system() {
  local root=$systems/$1/bare
  say "making the system $1"
  rm -rf "${systems:?}/$1" "$deps/stamps/$1+"*
  mkdir -p "$root"
  container=lxc debootstrap --foreign --variant=minbase --arch="$3" "$2" "$root" >"$systems/log"
  echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
  enter_system --keep "$root" "$1" --setenv container lxc /debootstrap/debootstrap --second-stage >"$systems/log"
  rm -f "$root"/var/cache/apt/archives/*.deb
}

# Debian 13's qemu is static, and shows ONNX Runtime an Arm /proc/cpuinfo. Installed, it would register itself with the machine.
fetch_qemu() {
  enter_system debian13 sh -ec 'cd /tmp; { apt-get update; apt-get download qemu-user; } >/dev/null 2>&1
    dpkg-deb --fsys-tarfile qemu-user_*.deb | tar -xO ./usr/bin/qemu-aarch64' >"$systems/qemu-aarch64"
  chmod +x "$systems/qemu-aarch64"
}

# Usage: make_layer SYSTEM LAYER PACKAGE...
make_layer() {
  local layer=$systems/$1/$2
  say "adding to $1: ${*:3}"
  rm -rf "$layer"
  enter_system --keep "$layer" "$1" sh -ec 'apt-get update; apt-get install -y --no-install-recommends "$@"
    apt-get clean' sh "${@:3}" >"$systems/log" 2>&1
}

# The layer `python` has an environment with pip in /opt/python, and what inferry's wheel depends on in /opt/wheels.
# Usage: download_dependencies SYSTEM PYTHON MACHINE [FURTHER_PACKAGE...]
download_dependencies() {
  local glibc platforms=(--platform "manylinux2014_$3") pins=(--constraint "$versions")
  for glibc in {17..31}; do platforms+=(--platform "manylinux_2_${glibc}_$3"); done
  [ "$2" != 3.10 ] || pins=()  # They are too new for it.
  "${pip[@]}" download --only-binary=:all: --python-version "$2" "${platforms[@]}" "${pins[@]}" \
    --dest "$systems/$1/python/opt/wheels" numpy onnx onnxruntime "${@:4}"
}

# Usage: make_python_layer SYSTEM PYTHON
make_python_layer() {
  make_layer "$1" python python3-venv
  enter_system --keep "$systems/$1/python" "$1" python3 -m venv /opt/python
  download_dependencies "$1" "$2" x86_64 openvino
}

# Debian 11's own Python is too old.
# Usage: make_conda_python_layer SYSTEM CONDA_PLATFORM MACHINE
make_conda_python_layer() {
  local prefix=$systems/$1/python/opt/python
  say "adding to $1: Python 3.10"
  rm -rf "${systems:?}/$1/python"
  conda_create "$prefix" --platform "$2" python=3.10 pip
  rm -f "$prefix"/lib/libstdc++*  # The wheel must do with the system's.
  download_dependencies "$1" 3.10 "$3"
  # This leaves pip's byte code, which under qemu takes half a minute to make.
  enter_system --keep "$systems/$1/python" "$1" \
    /opt/python/bin/python "${quiet_pip[@]}" install --dry-run --no-index --find-links /opt/wheels numpy
}

fetch_linters() {
  say "installing $*"
  rm -rf "$systems/linters"
  conda_create "$systems/linters" "$@"
}

setup_systems() {
  local system
  if [ "$(id -u) $(uname -m)" != "0 x86_64" ]; then
    say "other systems need root on x86-64, so the tests that install the release will be skipped"
    return
  fi
  setup_test
  apt_install bubblewrap buildah debian-archive-keyring debootstrap

  once debian13 make_system debian13 trixie amd64
  once debian12 make_system debian12 bookworm amd64
  once debian11 make_system debian11 bullseye amd64
  once qemu fetch_qemu
  once debian11-arm64 make_system debian11-arm64 bullseye arm64

  for system in debian11 debian11-arm64; do
    once "$system+ffmpeg" make_layer "$system" ffmpeg libavformat58 libswscale5
  done
  once debian12+ffmpeg make_layer debian12 ffmpeg libavformat59 libswscale6
  once debian13+ffmpeg make_layer debian13 ffmpeg libavformat61 libswscale8
  for system in debian11 debian13; do
    once "$system+compiler" make_layer "$system" compiler cmake g++ make pkg-config
  done
  once debian12+python make_python_layer debian12 3.11
  once debian13+python make_python_layer debian13 3.13
  if have_conda; then
    once debian11+python make_conda_python_layer debian11 linux-64 x86_64
    once debian11-arm64+python make_conda_python_layer debian11-arm64 linux-aarch64 aarch64
    once linters fetch_linters actionlint=1.7.12 shellcheck
  fi
}
