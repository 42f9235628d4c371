# libFuzzer is part of Clang's runtime libraries.
setup_fuzz() {
  setup_test
  apt_install clang-14 libclang-rt-14-dev llvm-14
}
