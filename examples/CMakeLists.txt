# This is also a project of its own: cmake -S examples -B build -DCMAKE_PREFIX_PATH=where/inferry/is/installed
cmake_minimum_required(VERSION 3.16)
project(inferry_examples LANGUAGES C CXX)
if(NOT TARGET inferry::inferry)
  find_package(inferry REQUIRED)
else()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${inferry_BINARY_DIR}/lib/inferry/plugins)  # Where `-p NAME` finds them.
endif()

foreach(name boards detect feed tensors)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE inferry::inferry)
endforeach()

foreach(file csv.c embed.cpp nv12.cpp)
  get_filename_component(name ${file} NAME_WE)
  add_library(${name} MODULE plugins/${file})
  target_link_libraries(${name} PRIVATE inferry::plugin)
  set_target_properties(${name} PROPERTIES PREFIX "" C_STANDARD 11 C_EXTENSIONS OFF)
endforeach()

add_subdirectory(tutorial)
