# What the modules share, with the few files of the library that hold no state.
set(src ${PROJECT_SOURCE_DIR}/src)
add_library(backend_support STATIC support/options.cpp support/scratch_file.cpp support/vendor_library.cpp
  ${src}/core/files.cpp ${src}/core/float16.cpp ${src}/core/tensor.cpp ${src}/core/text.cpp)
target_include_directories(backend_support PUBLIC .)
target_link_libraries(backend_support PUBLIC inferry_private_headers fmt::fmt ${CMAKE_DL_LIBS})

foreach(name onnxruntime openvino qnn rknn snpe)
  add_subdirectory(${name})
endforeach()
