# A cross-compiler, qemu, and Debian's arm64 libraries unpacked into a folder, so that the system's stay as they are.
arm64=$deps/arm64

make_sysroot() {
  local state=$PWD/$arm64/apt root=$arm64/sysroot package link
  say "unpacking the arm64 libraries"
  rm -rf "$state" "$root"
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$root/proc"
  touch "$state/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state" -o "Dir::Cache=$state"
    -o "Dir::State::status=$state/status" -o APT::Sandbox::User="$(id -un)" -o APT::Update::Post-Invoke=)
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends "$@"
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
  rm -rf "$state"
  find "$root" -type l -lname '/*' | while read -r link; do ln -sfnr "$root$(readlink "$link")" "$link"; done

  # ONNX Runtime reads this, and qemu would show it the host's.
  for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n' "$core"
    printf 'CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
  done >"$root/proc/cpuinfo"
}

unpack_arm64_wheel() {
  say "unpacking $1 $(pinned "$1") for arm64"
  rm -rf "${arm64:?}/$1"
  "${pip[@]}" install --no-deps --no-compile --only-binary=:all: --python-version 3.12 --target "$arm64/$1" \
    --platform manylinux_2_28_aarch64 --platform manylinux_2_35_aarch64 "$1==$(pinned "$1")"
}

setup_arm64() {
  apt_install g++-aarch64-linux-gnu qemu-user
  once sysroot make_sysroot libc6-dev libstdc++6 libgmock-dev libgtest-dev libopencv-core-dev \
    libavcodec-dev libavformat-dev libavutil-dev libswresample-dev libswscale-dev \
    libcli11-dev libcurl4-openssl-dev libexif-dev libfmt-dev libfontconfig-dev libfreetype-dev libhwy-dev \
    libjpeg-dev libonnx-dev libprotobuf-dev libtomlplusplus-dev libxxhash-dev libyaml-cpp-dev libzip-dev \
    nlohmann-json3-dev libcpp-httplib-dev libmosquitto-dev
  once arm64-onnxruntime unpack_arm64_wheel onnxruntime
  once arm64-openvino unpack_arm64_wheel openvino
  ln -sfn ../onnxruntime-headers "$arm64/onnxruntime-headers"
}
