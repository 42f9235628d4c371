#!/usr/bin/env bash
# Builds and checks the packages in build/release. `make release` calls it after the set-up.
# Usage: scripts/release.sh [FOLDER...]   with the headers of one major version of TensorRT in each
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
