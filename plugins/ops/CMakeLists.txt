# The bundled operators: an ordinary plugin, which the library loads by itself.
add_library(ops_arithmetic STATIC activations.cpp deform_conv.cpp)
target_include_directories(ops_arithmetic PUBLIC .)
set_target_properties(ops_arithmetic PROPERTIES UNITY_BUILD OFF)  # Highway includes its files again.
target_link_libraries(ops_arithmetic PRIVATE PkgConfig::highway)

inferry_add_module(bundled_ops ${PROJECT_BINARY_DIR}/lib/inferry bundled-ops ops.cpp)
target_link_libraries(bundled_ops PRIVATE inferry::plugin ops_arithmetic)
install(TARGETS bundled_ops DESTINATION ${CMAKE_INSTALL_LIBDIR}/inferry)

if(TARGET cuda_driver)
  inferry_add_kernels(ops_kernels kernels.cu cuda_launch.cpp)
  target_link_libraries(bundled_ops PRIVATE ops_kernels)
  target_compile_definitions(bundled_ops PRIVATE INFERRY_WITH_CUDA)
endif()

inferry_add_module(example_ops ${PROJECT_BINARY_DIR}/lib/inferry/plugins example-ops
  ${PROJECT_SOURCE_DIR}/examples/plugins/example_ops.cpp)
target_link_libraries(example_ops PRIVATE inferry::plugin)
install(TARGETS example_ops DESTINATION ${CMAKE_INSTALL_LIBDIR}/inferry/plugins)
