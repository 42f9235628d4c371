# Publishes the packages of `make release` for a tag such as v0.1.0.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12 # The pinned sources come from Debian's archive.
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git make

      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Check that the tag is the version
        run: |
          version=$(sed -n 's/^project(inferry VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but CMakeLists.txt says $version"
            exit 1
          fi

      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none

      - name: Fetch TensorRT's headers
        run: |
          for version in 10.3 11.0; do
            git clone --depth 1 --branch "release/$version" https://github.com/NVIDIA/TensorRT "/opt/tensorrt-$version"
          done
          # In version 10 the parser's header is in a submodule.
          git -C /opt/tensorrt-10.3 submodule update --init parsers/onnx
          cp /opt/tensorrt-10.3/parsers/onnx/NvOnnxParser.h /opt/tensorrt-10.3/include

      - run: make release TENSORRT="/opt/tensorrt-10.3/include /opt/tensorrt-11.0/include"

      - uses: actions/upload-artifact@v4
        with:
          name: packages
          if-no-files-found: error
          path: build/release

  # Apart, so that nothing in the build can write to the repository.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages

      - run: |
          sha256sum --check SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
