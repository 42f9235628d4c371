# For the Python package in build/python, and its tests.
setup_python() {
  setup_test
  apt_install python3-dev
  once python pip_install nanobind opencv-python-headless openvino
}

# rknn-toolkit2 pins old packages, so it has an environment of its own. It refuses conda-forge's PyTorch 2.4.
make_rknn() {
  say "installing rknn-toolkit2"
  make_torch_environment "$deps/rknn" python=3.11 'pytorch=2.3=cpu*' 'numpy<2'
  "$deps/rknn/bin/python" "${quiet_pip[@]}" install "rknn-toolkit2==$(pinned rknn-toolkit2)" 'setuptools<81'
}

setup_rknn() {
  setup_python
  apt_install libgl1 libglib2.0-dev  # For the toolkit's OpenCV. The second names the library on every release.
  once rknn make_rknn
}

setup_ray() {
  setup_python
  apt_install iproute2 util-linux
  once ray pip_install 'ray[data]'
}

setup_packages() {
  setup_python
  apt_install fish git zsh
  # These two stand in for Ubuntu 22.04.
  apt_install --if-offered g++-11
  if command -v g++-11 >/dev/null; then once old-cmake pip_install --upgrade --target "$deps/old-tools" cmake==3.22.6; fi
}
