# What `make release` builds with: compilers for an old glibc, and each architecture's runtimes and headers.
release=$deps/release
source scripts/libraries/sources.sh

# As `once`, and again when the pinned source changes. Usage: once_with_source NAME STAMP STEP...
once_with_source() { once "${@:2}" "$(places_of "$1")"; }

make_toolchain() {
  say "installing the release's compilers"
  rm -rf "$release/toolchain"
  conda_create "$release/toolchain" "$@"
  # They would give everything an RPATH to their own folder.
  sed -i 's/%{!static:-rpath [^}]*}//' "$release"/toolchain/lib/gcc/*/*/specs
}

# Copies one folder of a conda package. Usage: take_from_conda PLATFORM PACKAGE FOLDER TO
take_from_conda() {
  local scratch
  scratch=$(mktemp -d)
  CONDA_SUBDIR=$1 conda_create "$scratch/conda" --no-deps "$2"
  rm -rf "$4"
  mkdir -p "$(dirname "$4")"
  cp -RL "$scratch/conda/$3" "$4"
  rm -rf "$scratch"
}

take_ffmpeg_headers() {
  local name=$1 to=$2
  unpack_source "$name" "$to"
  find "$to" -type f ! -name '*.h' -delete
  # Its configure script writes this one; both architectures get the same.
  printf '#define AV_HAVE_BIGENDIAN 0\n#define AV_HAVE_FAST_UNALIGNED 1\n' >"$to/libavutil/avconfig.h"
}

# Programs use the system's libstdc++, for two copies would each count their own exceptions. Only what Debian 11's
# lacks is linked in.
make_old_stdcxx() {
  local machine=$1 folder=$release/$1/stdc++
  unpack_source "stdc++-$machine" "$folder"
  cp -L "$folder"/usr/lib/*/libstdc++.so.6 "$folder"
  echo 'INPUT(libstdc++.so.6 -l:libstdc++.a)' >"$folder/libstdc++.so"
}

setup_architecture() {
  local machine=$1 platform=$2 version wheel
  once_with_source "stdc++-$machine" "release-$machine-stdc++" make_old_stdcxx "$machine"
  once_with_source font "release-$machine-font" unpack_source font "$release/$machine/font"
  for wheel in onnxruntime openvino; do
    once "release-$machine-$wheel" unpack_wheel_into "$release/$machine" "$wheel" \
      --platform "manylinux_2_28_$machine" --platform "manylinux_2_35_$machine"
  done
  ln -sfn ../../onnxruntime-headers "$release/$machine/onnxruntime-headers"
  for version in 3.10 3.11 3.12; do
    once "release-$machine-python$version" take_from_conda "$platform" "python=$version" "include/python$version" \
      "$release/$machine/python/$version"
  done
}

setup_release() {
  [ "$(uname -m)" = x86_64 ] || { say "a release is built on x86-64, for both architectures" && exit 1; }
  have_conda || { say "a release needs micromamba, mamba or conda on PATH, for its compilers" && exit 1; }
  apt_install binutils file perl
  once release-toolchain make_toolchain nasm=2.16.03 gxx_linux-{64,aarch64}=14.3.0 sysroot_linux-{64,aarch64}=2.28
  once release-nanobind unpack_wheel_into "$release" nanobind
  once release-tools pip_install scikit-build-core==1.2.1 wheel==0.48.0
  setup_architecture x86_64 linux-64
  setup_architecture aarch64 linux-aarch64

  # Debian has no source of these two, which Ubuntu 20.04 and 24.04 need.
  once release-ffmpeg-4 take_from_conda linux-64 ffmpeg=4.2=h167e202_0 include "$release/ffmpeg/4"
  once release-ffmpeg-6 take_from_conda linux-64 ffmpeg=6.0.0=lgpl_hff7ba3f_4 include "$release/ffmpeg/6"
  once_with_source ffmpeg release-ffmpeg-7 take_ffmpeg_headers ffmpeg "$release/ffmpeg/7"
  for major in 5 8 9; do
    once_with_source "ffmpeg-$major" "release-ffmpeg-$major" take_ffmpeg_headers "ffmpeg-$major" "$release/ffmpeg/$major"
  done
}
