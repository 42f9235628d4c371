# What the modules share, with the few files of the library that hold no state.
set(src ${PROJECT_SOURCE_DIR}/src)
add_library(backend_support STATIC
  support/compiled_network.cpp support/options.cpp support/scratch_file.cpp support/shape_ranges.cpp
  support/vendor_library.cpp cuda/picture_job.cpp ${src}/core/frame.cpp ${src}/kernels/color.cpp
  ${src}/core/files.cpp ${src}/core/file_identity.cpp ${src}/core/float16.cpp ${src}/core/tensor.cpp
  ${src}/core/text.cpp)
target_include_directories(backend_support PUBLIC .)
target_link_libraries(backend_support PUBLIC inferry_private_headers fmt::fmt ${CMAKE_DL_LIBS})

if(CMAKE_CUDA_COMPILER)
  find_package(CUDAToolkit REQUIRED)
  add_library(cuda_kernels STATIC cuda/kernels.cu)
  target_link_libraries(cuda_kernels PUBLIC backend_support CUDA::cudart_static)
endif()

foreach(name onnxruntime openvino qnn rknn snpe tensorrt)
  add_subdirectory(${name})
endforeach()
