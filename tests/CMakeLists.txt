find_package(GTest REQUIRED)
find_path(OPENCV_INCLUDE_DIR opencv2/core/mat.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options($<$<CONFIG:Release>:-O0>)  # They compile much faster so.
get_property(backends GLOBAL PROPERTY inferry_backends)
list(TRANSFORM backends PREPEND backend_ OUTPUT_VARIABLE backend_targets)
list(FILTER backends INCLUDE REGEX "onnxruntime|openvino")
list(JOIN backends "\",\"" cpu_backends)

add_library(test_support STATIC support/support.cpp ${PROJECT_SOURCE_DIR}/src/graph/from_text.cpp)
# Linking that layer would give the tests of the shared library a second log; the new name keeps clear of it.
target_compile_definitions(test_support PRIVATE onnx_from_text=own_onnx_from_text)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC inferry_private_headers GTest::gmock GTest::gtest_main fmt::fmt PRIVATE onnx_library)

inferry_add_module(fake_backend ${modules}/backends fake support/fake_backend.cpp)
inferry_add_module(probe_plugin ${modules} probe support/probe_plugin.cpp)
inferry_add_module(faulty_plugin ${modules} faulty support/faulty_plugin.cpp)
target_link_libraries(faulty_plugin PRIVATE inferry::plugin)
target_link_libraries(fake_backend PRIVATE inferry_private_headers)
target_link_libraries(probe_plugin PRIVATE inferry::plugin)
inferry_add_module(rival_backend ${modules} rival support/rival_backend.cpp)
target_link_libraries(rival_backend PRIVATE inferry_private_headers)

add_subdirectory(simulators)
add_subdirectory(simulators/nvidia)

# Programs that link the library's objects look for the bundled ops beside themselves.
file(CREATE_LINK ../lib/inferry ${CMAKE_CURRENT_BINARY_DIR}/inferry SYMBOLIC)

function(add_suite name)
  add_executable(${name}_tests)
  inferry_add_folder(${name}_tests ${name})
  target_link_libraries(${name}_tests PRIVATE test_support ${ARGN})
  add_dependencies(${name}_tests fake_backend probe_plugin)
  add_test(NAME ${name}_tests COMMAND ${name}_tests --gtest_brief=1)
  set_tests_properties(${name}_tests PROPERTIES TIMEOUT 600
    ENVIRONMENT "INFERRY_TIMING=off;INFERRY_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;STATE_DIRECTORY=${CMAKE_CURRENT_BINARY_DIR}/state;INFERRY_BACKEND_PATH=${modules}/backends;INFERRY_PLUGIN_PATH=${modules}")
  set_property(TEST ${name}_tests APPEND PROPERTY ENVIRONMENT
    LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/support/vendor_leaks.txt)
endfunction()

# The layers' own archives, which have what the shared library hides.
get_property(layers GLOBAL PROPERTY inferry_layers)
add_suite(unit ffmpeg_parts ${layers})
add_dependencies(unit_tests bundled_ops codecs)

add_subdirectory(fuzz)

# These have all that `backend_basics` repeats, and as objects they come before it.
set(basics $<TARGET_OBJECTS:inferry_core> $<TARGET_OBJECTS:inferry_io> $<TARGET_OBJECTS:inferry_kernels>)

# The parts of backends that need no vendor's library.
add_suite(backends backend_support inferry_predict)
target_sources(backends_tests PRIVATE ../backends/rknn/api.cpp ../backends/rknn/board.cpp ${basics})
add_dependencies(backends_tests bundled_ops)

if(TARGET builtin_engine)
  add_suite(builtin builtin_engine)
  set_source_files_properties(builtin/reference.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_UNITY_BUILD_INCLUSION ON)
  if(CMAKE_CROSSCOMPILING_EMULATOR)  # Its usual processor has no dot products.
    add_test(NAME builtin_tests_dot_products
      COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} -cpu max,sve=off,pauth=off $<TARGET_FILE:builtin_tests> --gtest_brief=1)
  endif()
endif()

if(TARGET tensorrt_parts)
  add_suite(tensorrt tensorrt_parts inferry_predict)
  target_sources(tensorrt_tests PRIVATE ${basics})
  inferry_add_module(tensorrt_plugin ${modules} libforeign support/tensorrt_plugin.cpp)
  target_link_libraries(tensorrt_plugin PRIVATE tensorrt_parts)
  set_property(TARGET tensorrt_plugin PROPERTY LINK_OPTIONS "")  # It exports what TensorRT looks for.
  target_compile_definitions(tensorrt_tests PRIVATE "FOREIGN_PLUGIN=\"$<TARGET_FILE:tensorrt_plugin>\"")
  add_dependencies(tensorrt_tests bundled_ops example_ops tensorrt_plugin)
endif()

# It needs no library but the driver's, so it can be copied to any machine with a GPU.
if(TARGET cuda_kernels)
  set(ops ${PROJECT_SOURCE_DIR}/plugins/ops)
  add_executable(cuda_tests cuda/kernels_test.cpp ${ops}/activations.cpp ${ops}/deform_conv.cpp)
  set_target_properties(cuda_tests PROPERTIES UNITY_BUILD OFF)
  target_include_directories(cuda_tests PRIVATE ${ops} ${highway_INCLUDE_DIRS})
  target_compile_definitions(cuda_tests PRIVATE HWY_COMPILE_ONLY_STATIC)
  target_link_libraries(cuda_tests PRIVATE cuda_kernels ops_kernels backend_support -static-libgcc -static-libstdc++)
  add_test(NAME cuda_tests COMMAND cuda_tests)
  set_tests_properties(cuda_tests PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_suite(sdk inferry ${OPENCV_CORE})
target_include_directories(sdk_tests SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})

add_suite(conformance inferry backend_lists)
add_dependencies(conformance_tests simulators)
set(simulators ${CMAKE_CURRENT_BINARY_DIR}/simulators/current)
set_property(TEST conformance_tests APPEND PROPERTY ENVIRONMENT
  INFERRY_RKNN_LIBRARY=${simulators}/librknnrt.so INFERRY_SNPE_LIBRARY=${simulators}/libSNPE.so)
if(NOT INFERRY_SANITIZE)
  set_property(TEST conformance_tests APPEND PROPERTY ENVIRONMENT
    INFERRY_QNN_LIBRARY=${INFERRY_DEPS}/onnxruntime-qnn/onnxruntime_qnn/libonnxruntime_providers_qnn.so)
endif()

# TensorRT's backend and the CUDA kernels, on the stand-ins.
set(nvidia ${CMAKE_CURRENT_BINARY_DIR}/simulators/nvidia)
add_dependencies(conformance_tests nvidia_simulators)
foreach(version 10.3 11.0)
  string(REGEX MATCH "[0-9]+" major ${version})
  set(test conformance_tests_tensorrt_${major})
  add_test(NAME ${test} COMMAND conformance_tests --gtest_brief=1 --gtest_filter=*/tensorrt)
  set(variables SIMULATOR_TENSORRT=${version} LD_LIBRARY_PATH=${nvidia} INFERRY_TENSORRT_LIBRARY=${nvidia}/libnvinfer.so
    INFERRY_BACKEND_PATH=${nvidia}/backends INFERRY_CACHE_MB=0 LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/vendor_leaks.txt)
  set_tests_properties(${test} PROPERTIES TIMEOUT 600 ENVIRONMENT "${variables}")
endforeach()
add_dependencies(simulated_cuda_tests simulated_cuda)
add_test(NAME simulated_cuda_tests COMMAND simulated_cuda_tests --stand-in)
set_tests_properties(simulated_cuda_tests PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${nvidia})

foreach(suite sdk_tests conformance_tests)
  add_dependencies(${suite} bundled_ops ${backend_targets})
  target_compile_definitions(${suite} PRIVATE "INFERRY_BACKENDS=\"${cpu_backends}\"")
endforeach()
if(INFERRY_SANITIZE)
  # TBB loads its helpers in a way that the sanitizers refuse, and OpenCV brings the system's.
  set_property(TEST unit_tests sdk_tests conformance_tests APPEND PROPERTY ENVIRONMENT TBB_ENABLE_SANITIZERS=1
    LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/lib/inferry/runtimes/openvino)
endif()

# These use the fake runtime only, so that ThreadSanitizer sees every thread.
add_suite(pipeline inferry)


# The Python tests compile these as users would. They are listed here for the linter.
add_library(template_plugins OBJECT EXCLUDE_FROM_ALL cli/plugins/prebuilt.cpp cli/plugins/yolov5.cpp)
target_link_libraries(template_plugins PRIVATE inferry::rknn_template)
add_library(released_plugin OBJECT EXCLUDE_FROM_ALL fixtures/abi1/released.c)
target_include_directories(released_plugin PRIVATE fixtures/abi1)
set_target_properties(template_plugins released_plugin PROPERTIES UNITY_BUILD OFF)
