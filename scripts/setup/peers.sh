# PyTorch and Ultralytics, in an environment of their own. PyPI's PyTorch brings gigabytes of CUDA along,
# so conda-forge's build for the CPU comes first.
make_peers() {
  local conda peers="$deps/peers"
  say "installing PyTorch and Ultralytics"
  rm -rf "$peers"
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create --quiet --yes --prefix "$PWD/$peers" --override-channels --channel conda-forge \
      python=3.12 pip 'pytorch=*=cpu*' 'torchvision=*=cpu*' >/dev/null
  else
    python3 -m venv "$peers"
  fi
  "$peers/bin/python" -m pip --quiet --disable-pip-version-check install --constraint "$versions" \
    onnx onnxruntime onnxscript onnxslim openvino torch torchvision ultralytics-opencv-headless
}

setup_peers() {
  setup_test
  once peers make_peers
}
