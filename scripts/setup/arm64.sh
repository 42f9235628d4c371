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
  unpack_wheel_into "$arm64" "$1" --platform manylinux_2_28_aarch64 --platform manylinux_2_35_aarch64
}

setup_arm64() {
  apt_install g++-aarch64-linux-gnu qemu-user
  once sysroot make_sysroot libc6-dev libstdc++6 libgmock-dev libgtest-dev libopencv-core-dev "${libraries[@]}"
  once arm64-onnxruntime unpack_arm64_wheel onnxruntime
  once arm64-openvino unpack_arm64_wheel openvino
  ln -sfn ../onnxruntime-headers "$arm64/onnxruntime-headers"
}
