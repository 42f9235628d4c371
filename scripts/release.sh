#!/usr/bin/env bash
# Builds and checks the packages in build/release. `make release` calls it after the set-up.
# Usage: scripts/release.sh [FOLDER...]   with the headers of one major version of TensorRT in each
#
# - The compiler is conda-forge's g++ 14, against glibc 2.28.
# - libstdc++ is the system's, with what Debian 11's lacks linked in. A whole copy in each module would break
#   std::uncaught_exceptions.
# - Small libraries are static, with hidden symbols. One is rebuilt when its own pin or recipe changes; after
#   a change to one that it needs, or to the shared flags, delete libraries/stamps.
# - FFmpeg has a module for each major from 4 to 9, linked against stubs. The bundled one has its own sonames
#   and symbol versions, since OpenCV's may be in the same process.
# - The wheels hold the tarball's files.
# - release/check.py fails a release that needs more than Debian 11 has. Only the makers' builds of OpenVINO
#   for Arm, and for Intel's GPUs and NPUs, may.
# - tests/release installs the packages into other Debians. That needs root on x86-64, and Linux 6.7 for
#   arm64.
set -euo pipefail
tensorrt=$(for folder; do realpath -e "$folder" || exit; done | paste -sd ';')
cd "$(dirname "$0")/.."
source scripts/libraries/sources.sh

out=build/release
python=.deps/venv/bin/python
release=$(realpath .deps/release)
PATH=$PATH:$release/toolchain/bin
unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH TENSORRT_INCLUDE_DIR ONNXRUNTIME_INCLUDE_DIR

cuda=(-DINFERRY_TENSORRT_HEADERS="$tensorrt" -DINFERRY_NVCC="$release/cuda/bin/nvcc"
  -DCMAKE_CUDA_HOST_COMPILER="$release/toolchain/bin/x86_64-conda-linux-gnu-g++")
if [ -n "$tensorrt" ]; then cuda+=(-DINFERRY_CUDA=ON); else cuda+=(-DINFERRY_CUDA=OFF); fi

build() {
  local machine=$1 folder=build/release-$1 tree
  cmake -S . -B "$folder" -G Ninja --log-level=NOTICE --toolchain "cmake/release/$machine.cmake" \
    -DINFERRY_FFMPEG_HEADERS="$(printf '%s\n' "$release"/ffmpeg/* | paste -sd ';')" "${cuda[@]}"
  cmake --build "$folder"
  rm -rf "$folder/packages"
  (cd "$folder" && cpack)

  tar -xf "$folder"/packages/*.tar.gz -C "$folder/packages"
  tree=$(echo "$folder"/packages/inferry-*-linux-"$machine")
  "$python" scripts/release/check.py "$machine" "$tree"
  "$python" scripts/release/wheels.py "$machine" "$tree" "$folder/python" "$release/nanobind" "$out.part"
  mv "$folder"/packages/*.{deb,tar.gz} "$out.part"
  rm -rf "$folder/packages"
}

rm -rf "$out" "$out.part"
mkdir -p "$out.part"
build x86_64
PROTOC=$release/x86_64/libraries/bin/protoc build aarch64

# The LGPL asks that these go wherever the packages go.
mkdir "$out.part/sources"
for name in ffmpeg microhttpd; do cp "$(fetch_source $name)" "$out.part/sources"; done
cp scripts/libraries/{ffmpeg,recipes}.sh "$out.part/sources"
tar -cf "$out.part/lgpl-sources.tar" -C "$out.part" sources
rm -r "$out.part/sources"

(cd "$out.part" && sha256sum -- * >SHA256SUMS)
mv "$out.part" "$out"
du -h "$out"/*
if [ -z "$tensorrt" ]; then
  cat >&2 <<-'END'

	WARNING: THIS RELEASE HAS NO TENSORRT BACKEND, so on a Jetson it will use only the CPU.
	To add it, name TensorRT's headers: make release TENSORRT="FOLDER_OF_10 FOLDER_OF_11"
	END
fi
