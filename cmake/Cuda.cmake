# CUDA is optional. nvcc compiles only the GPU's code, which is the same for every host, and the system's driver is
# loaded at run time. So nothing of CUDA is linked, and the build machine's own toolkit serves a cross build.
if(NOT INFERRY_CUDA OR INFERRY_SANITIZE)
  return()
endif()

if(CMAKE_CUDA_COMPILER)
  set(nvcc_names ${CMAKE_CUDA_COMPILER})
else()
  set(nvcc_names $ENV{CUDACXX} nvcc)
endif()
find_program(INFERRY_NVCC NAMES ${nvcc_names} NO_CMAKE_FIND_ROOT_PATH DOC "CUDA's compiler, for the build machine")
if(NOT INFERRY_NVCC)
  return()
endif()

file(REAL_PATH ${INFERRY_NVCC} toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
file(GLOB toolkit_targets ${toolkit}/../targets/*/include)
find_path(cuda_headers cuda.h HINTS ${toolkit}/../include ${toolkit_targets} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
find_program(cuda_bin2c bin2c HINTS ${toolkit} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
if(cuda_headers)
  file(STRINGS ${cuda_headers}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()
if(NOT cuda_bin2c OR NOT cuda_version GREATER_EQUAL 12000)
  message(NOTICE "Building without CUDA, for ${INFERRY_NVCC} is not part of a whole toolkit of version 12 or later")
  return()
endif()

add_library(cuda_driver STATIC ${PROJECT_SOURCE_DIR}/backends/cuda/driver.cpp)
target_include_directories(cuda_driver PUBLIC ${PROJECT_SOURCE_DIR}/backends)
target_include_directories(cuda_driver SYSTEM PUBLIC ${cuda_headers})
target_link_libraries(cuda_driver PUBLIC ${CMAKE_DL_LIBS})

# Makes the library `target` of the host's sources that follow, and of `kernels` as the array TARGET_image.
function(inferry_add_kernels target kernels)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${target}_image)
  if(CMAKE_CUDA_HOST_COMPILER)
    set(preprocessor -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  endif()
  # Turing to Hopper, and Orin. For later GPUs, such as Thor, the driver compiles the PTX.
  # The host's compiler only preprocesses, so it may be newer than the toolkit, if its own built-ins stay out.
  add_custom_command(OUTPUT ${image}.c BYPRODUCTS ${image}.fatbin
    COMMAND ${INFERRY_NVCC} -fatbin -std=c++17 -arch=compute_75 -code=sm_75,sm_80,sm_87,sm_90,compute_75
      ${preprocessor} -allow-unsupported-compiler -D_GLIBCXX_DO_NOT_USE_BUILTIN_TRAITS -U__BFLT16_DIG__
      -I${PROJECT_SOURCE_DIR}/backends -MD -MT ${image}.c -MF ${image}.d
      -o ${image}.fatbin ${CMAKE_CURRENT_SOURCE_DIR}/${kernels}
    COMMAND ${cuda_bin2c} --const --type longlong --name ${target}_image ${image}.fatbin > ${image}.c
    DEPENDS ${kernels} DEPFILE ${image}.d VERBATIM)
  add_library(${target} STATIC ${image}.c ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PUBLIC cuda_driver)
endfunction()
