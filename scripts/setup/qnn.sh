# Qualcomm's provider, whose x86-64 wheel holds the simulator of the HTP. It is only ever used from .deps/.
setup_qnn() {
  if [ "$(uname -m)" = x86_64 ]; then once qnn unpack_wheel onnxruntime-qnn; fi
}
