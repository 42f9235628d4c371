if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(NOTICE "Building without the builtin backend, which is for x86-64 and 64-bit Arm")
  return()
endif()

add_library(builtin_engine STATIC ${PROJECT_SOURCE_DIR}/src/core/digest.cpp)
foreach(folder kernels program steps ops)
  inferry_add_folder(builtin_engine ${folder})
endforeach()
target_link_libraries(builtin_engine PUBLIC backend_support
  PRIVATE onnx_library PkgConfig::highway PkgConfig::xxhash Threads::Threads)

# Highway compiles this once for each instruction set, by including it again. Unoptimised, it is no use
# even for debugging what calls it.
set_source_files_properties(kernels/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O2)

inferry_add_backend(builtin backend.cpp)
target_link_libraries(backend_builtin PRIVATE builtin_engine)
