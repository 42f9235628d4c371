# The few files of the library that modules need, and that hold no state.
set(src ${PROJECT_SOURCE_DIR}/src)
add_library(backend_basics STATIC ${src}/core/data/float16.cpp ${src}/core/data/frame.cpp ${src}/core/data/tensor.cpp
  ${src}/core/text.cpp ${src}/io/file_identity.cpp ${src}/io/files.cpp ${src}/io/plugins/load_failure.cpp
  ${src}/kernels/color.cpp)
target_link_libraries(backend_basics PUBLIC inferry_private_headers fmt::fmt)

add_library(backend_support STATIC
  support/compiled_network.cpp support/options.cpp support/shape_ranges.cpp
  support/vendor_library.cpp cuda/picture_job.cpp)
target_include_directories(backend_support PUBLIC .)
target_link_libraries(backend_support PUBLIC backend_basics ${CMAKE_DL_LIBS})

if(TARGET cuda_driver)
  inferry_add_kernels(cuda_kernels cuda/kernels.cu cuda/launch.cpp)
endif()

# Each folder with a CMakeLists.txt is a backend.
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM names REPLACE /.* "")
foreach(name IN LISTS names)
  add_subdirectory(${name})
endforeach()
inferry_list_backends(runtime/facts.inc ${names})
get_property(built GLOBAL PROPERTY inferry_backends)
inferry_list_backends(conformance/subject.inc ${built})

add_library(backend_lists INTERFACE)
target_include_directories(backend_lists INTERFACE . ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(inferry_runtime PRIVATE backend_lists)
