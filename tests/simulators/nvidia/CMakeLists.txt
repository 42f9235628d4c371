# Stand-ins for CUDA's driver and for TensorRT, and the real backend built against their declarations. All of it
# stays in this folder of the build, where only LD_LIBRARY_PATH and INFERRY_BACKEND_PATH lead.
#
# The GPU's memory cannot be touched from the host, and a stream's work runs only when it is waited for. The
# kernels are inferry's .cu files, compiled for the host, and ONNX Runtime computes the standard layers. They
# enforce profiles, named axes, strong typing, the rules of quantization, of the DLA and of graph capture, and
# the life cycles of plugins and all other objects. The conformance suite, YOLO, dynamic batches, float16 and
# custom ops run as TensorRT 10.3 and as 11.0; uploads, graphs, sifting, the DLA and failures as 10.3.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(real ${PROJECT_SOURCE_DIR}/backends)
set(ops ${PROJECT_SOURCE_DIR}/plugins/ops)

add_library(nvidia_headers INTERFACE)
target_include_directories(nvidia_headers INTERFACE include)

function(add_nvidia_library target name)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} PRIVATE . ..)
  target_link_libraries(${target} PRIVATE nvidia_headers simulator)
  target_link_options(${target} PRIVATE -Wl,--no-undefined -Wl,--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
endfunction()

add_nvidia_library(simulated_cuda cuda driver/devices.cpp driver/kernels.cpp driver/memory.cpp driver/streams.cpp)
set_target_properties(simulated_cuda PROPERTIES SOVERSION 1)
target_compile_options(simulated_cuda PRIVATE -O1)  # It runs each thread of each kernel.

file(GLOB sources CONFIGURE_DEPENDS tensorrt/*.cpp)
add_nvidia_library(simulated_tensorrt nvinfer ${sources})
target_link_libraries(simulated_tensorrt PRIVATE simulated_cuda onnx_library)

add_library(simulated_kernels STATIC ${real}/cuda/driver.cpp ${real}/cuda/launch.cpp ${ops}/cuda_launch.cpp images.c)
target_link_libraries(simulated_kernels PUBLIC nvidia_headers backend_support)

# Only these files differ between TensorRT's major versions.
set(by_version ${real}/tensorrt/backend.cpp ${real}/tensorrt/builder.cpp ${real}/tensorrt/library.cpp)
file(GLOB sources CONFIGURE_DEPENDS ${real}/tensorrt/*.cpp)
list(REMOVE_ITEM sources ${by_version} ${real}/tensorrt/chooser.cpp)
add_library(simulated_backend OBJECT ${sources})
target_link_libraries(simulated_backend PUBLIC simulated_kernels)

foreach(major 10 11)
  inferry_add_module(simulated_backend_${major} ${CMAKE_CURRENT_BINARY_DIR}/backends/tensorrt ${major} ${by_version})
  target_compile_definitions(simulated_backend_${major} PRIVATE NV_TENSORRT_MAJOR=${major})
  target_link_libraries(simulated_backend_${major} PRIVATE simulated_backend)
  foreach(name nvinfer nvinfer_plugin nvonnxparser)
    file(CREATE_LINK libnvinfer.so ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.so.${major} SYMBOLIC)
  endforeach()
endforeach()

# The installation's own chooser, which looks for those modules beside the name that it was loaded by.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/backends)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/inferry/backends/tensorrt.so ${CMAKE_CURRENT_BINARY_DIR}/backends/tensorrt.so SYMBOLIC)

# The bundled ops with their CUDA kernels, for -p.
inferry_add_module(simulated_ops ${CMAKE_CURRENT_BINARY_DIR} cuda-ops ${ops}/ops.cpp)
target_compile_definitions(simulated_ops PRIVATE INFERRY_WITH_CUDA)
target_link_libraries(simulated_ops PRIVATE ops_arithmetic simulated_kernels inferry::plugin)

add_library(simulated_foreign MODULE ../../support/tensorrt_plugin.cpp)
target_link_libraries(simulated_foreign PRIVATE nvidia_headers)
set_target_properties(simulated_foreign PROPERTIES OUTPUT_NAME foreign)

add_executable(simulated_cuda_tests ../../cuda/kernels_test.cpp)
target_link_libraries(simulated_cuda_tests PRIVATE ops_arithmetic simulated_kernels)

add_custom_target(nvidia_simulators)
add_dependencies(nvidia_simulators backend_tensorrt simulated_backend_10 simulated_backend_11 simulated_foreign
  simulated_ops simulated_tensorrt)
