cmake_minimum_required(VERSION 3.22)
project(inferry VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Takes a trained model to the device it must run on")

option(INFERRY_BUILD_TESTS "Build the tests and examples" OFF)
option(INFERRY_REQUIRE_BACKENDS "Fail unless ONNX Runtime and OpenVINO are both found" OFF)
option(INFERRY_CUDA "Build the bundled ops' CUDA kernels where there is a CUDA compiler" ON)
option(INFERRY_WERROR "Treat compiler warnings as errors" OFF)
set(INFERRY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
set(INFERRY_DEPS ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "Where scripts/setup.sh unpacked the runtimes")

include(GNUInstallDirs)
include(cmake/Settings.cmake)
include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Backends.cmake)

add_subdirectory(src)
add_subdirectory(backends)
add_subdirectory(plugins/ops)
add_subdirectory(plugins/rknn_template)
include(cmake/Install.cmake)

if(INFERRY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
