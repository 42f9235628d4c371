# What a release needs of CUDA, for both architectures: the compiler of GPU code, and the headers. Nothing of CUDA is
# linked, since the backend calls the system's driver.
# 12.6 is the CUDA of JetPack 6.1, the oldest with TensorRT 10. A driver cannot compile the PTX of a newer toolkit.
cuda_packages=(
  cuda-{nvcc,nvvm,crt}-{tools,dev_linux-64}=12.6.85 cuda-nvvm-impl=12.6.85
  cuda-{cudart-dev,cccl}_linux-64=12.6.77
)

fetch_cuda() {
  have_conda || { say "CUDA's compiler comes from conda-forge; put micromamba on PATH" && exit 1; }
  say "fetching CUDA's compiler into $deps/release/cuda"
  rm -rf "$deps/release/cuda"
  conda_create "$deps/release/cuda" --no-deps "$@"
}

setup_cuda() { once cuda fetch_cuda "${cuda_packages[@]}"; }
