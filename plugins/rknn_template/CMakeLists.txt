# Runs plugins that were written for RknnInferTemplate; see docs/reference/plugins.md.
set(folder ${PROJECT_BINARY_DIR}/lib/inferry/rknn_template)
set(destination ${CMAKE_INSTALL_LIBDIR}/inferry/rknn_template)

add_library(rknn_template INTERFACE)
add_library(inferry::rknn_template ALIAS rknn_template)
target_include_directories(rknn_template INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/inferry/rknn_template>)
install(TARGETS rknn_template EXPORT inferry)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/inferry/rknn_template)

add_library(rknn_template_loader MODULE adapter.cpp loader.cpp tensors.cpp threads.cpp)
target_link_libraries(rknn_template_loader PRIVATE inferry_private_headers rknn_template fmt::fmt ${CMAKE_DL_LIBS})
target_link_options(rknn_template_loader PRIVATE
  -Wl,--no-undefined -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/loader.map)
set_target_properties(rknn_template_loader PROPERTIES PREFIX "" OUTPUT_NAME loader LIBRARY_OUTPUT_DIRECTORY ${folder})
install(TARGETS rknn_template_loader DESTINATION ${destination})

file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
foreach(name rknnrt rknn_api)
  add_library(empty_${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(empty_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder}/empty)
  install(TARGETS empty_${name} DESTINATION ${destination}/empty)
endforeach()

add_executable(rknn_infer rknn_infer.cpp ${PROJECT_SOURCE_DIR}/src/cli/terminal/signals.cpp
  ${PROJECT_SOURCE_DIR}/src/cli/terminal/error_stream.cpp)
target_link_libraries(rknn_infer PRIVATE inferry inferry_private_headers)
