# PyTorch and Ultralytics, in an environment of their own.
make_peers() {
  say "installing PyTorch, Ultralytics and RapidOCR"
  make_torch_environment "$deps/peers" python=3.12 'pytorch=*=cpu*' 'torchvision=*=cpu*'
  "$deps/peers/bin/python" "${quiet_pip[@]}" install --constraint "$versions" \
    onnx onnxruntime onnxscript onnxslim openvino torch torchvision ultralytics-opencv-headless
  # Its own list would bring the OpenCV that needs a display.
  "$deps/peers/bin/python" "${quiet_pip[@]}" install --constraint "$versions" --no-deps pyclipper rapidocr-onnxruntime shapely
}

# pnnx makes ncnn's files; this version is the one that Ultralytics asks for.
make_ncnn() {
  say "installing ncnn"
  "$deps/peers/bin/python" "${quiet_pip[@]}" install --no-deps ncnn==1.0.20261020 pnnx==20260526
}

setup_peers() {
  setup_test
  once peers make_peers
  once ncnn make_ncnn
  once sahi make_sahi
  setup_peer_clients
}
