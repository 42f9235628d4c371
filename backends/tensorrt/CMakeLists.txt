# The tests compile these files in other groups, so they would miss a clash of private names in a single unit.
set(CMAKE_UNITY_BUILD OFF)

# This module needs nothing of NVIDIA's. It passes on to the one for the system's major version, tensorrt/MAJOR.so.
inferry_add_backend(tensorrt chooser.cpp)

set(INFERRY_TENSORRT_HEADERS "" CACHE STRING "Folders of TensorRT's headers, one for each major version to build for")
set(folders ${INFERRY_TENSORRT_HEADERS})
if(NOT folders)
  find_path(TENSORRT_INCLUDE_DIR NvOnnxParser.h
    HINTS ENV TENSORRT_INCLUDE_DIR
    PATHS /usr/local/tensorrt /opt/tensorrt
    PATH_SUFFIXES include
    DOC "The folder of TensorRT's headers")
  set(folders ${TENSORRT_INCLUDE_DIR})
endif()

# Sets `major` and `minor`. From 10.11 on, each is defined through a second macro.
function(read_tensorrt_version folder)
  foreach(header NvInfer.h NvInferVersion.h NvOnnxParser.h)
    if(NOT EXISTS ${folder}/${header})
      message(FATAL_ERROR "${folder} lacks ${header}; name a folder with all of TensorRT's headers")
    endif()
  endforeach()
  file(READ ${folder}/NvInferVersion.h text)
  foreach(part major minor)
    string(TOUPPER ${part} name)
    if(NOT text MATCHES "#define +(NV_TENSORRT_${name}|TRT_${name}_ENTERPRISE) +([0-9]+)")
      message(FATAL_ERROR "${folder}/NvInferVersion.h states no version of TensorRT that inferry can read")
    endif()
    set(${part} ${CMAKE_MATCH_2} PARENT_SCOPE)
  endforeach()
endfunction()

# What the builder has named must not go missing in silence.
function(skip_tensorrt cure)
  if(INFERRY_TENSORRT_HEADERS)
    message(FATAL_ERROR "INFERRY_TENSORRT_HEADERS cannot be built for: ${cure}")
  endif()
  message(NOTICE "Building without the tensorrt backend; to have it, ${cure}")
endfunction()

function(add_tensorrt_module folder)
  read_tensorrt_version(${folder})
  set(module backend_tensorrt_${major})
  if(${major}.${minor} VERSION_LESS 10.3)
    skip_tensorrt("name the headers of TensorRT 10.3 or later, for ${folder} has those of ${major}.${minor}")
    return()
  elseif(NOT TARGET cuda_kernels)
    skip_tensorrt("put CUDA's nvcc on the PATH or in INFERRY_NVCC, and leave INFERRY_CUDA on")
    return()
  elseif(TARGET ${module})
    skip_tensorrt("name one folder for TensorRT ${major}, that of the oldest release to serve")
  endif()

  # TensorRT's own libraries are loaded at run time.
  set(parts tensorrt_parts_${major})
  add_library(${parts} STATIC builder.cpp context.cpp engine.cpp library.cpp op_adapter.cpp op_launch.cpp
    sifter.cpp uploader.cpp)
  target_include_directories(${parts} SYSTEM PUBLIC ${folder})
  target_link_libraries(${parts} PUBLIC cuda_kernels backend_support)
  if(NOT TARGET tensorrt_parts)  # For the tests.
    add_library(tensorrt_parts ALIAS ${parts})
  endif()

  inferry_add_module(${module} ${modules} ${major} backend.cpp)
  target_link_libraries(${module} PRIVATE ${parts})
  install(TARGETS ${module} DESTINATION ${CMAKE_INSTALL_LIBDIR}/inferry/backends/tensorrt)
  file(READ ${folder}/NvInferVersion.h header)  # The headers' inline code is in the module, under their licence.
  string(FIND "${header}" "*/" end)
  string(SUBSTRING "${header}" 0 ${end} notice)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/NOTICE-${major} "${notice}*/\n")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/NOTICE-${major} DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party/tensorrt)
  add_dependencies(backend_tensorrt ${module})
  set_property(GLOBAL APPEND PROPERTY inferry_tensorrt_versions ${major}.${minor})
  message(STATUS "Building the tensorrt backend for TensorRT ${major}, from ${major}.${minor} on")
endfunction()

set(modules ${PROJECT_BINARY_DIR}/lib/inferry/backends/tensorrt)
if(folders)
  foreach(folder IN LISTS folders)
    add_tensorrt_module(${folder})
  endforeach()
else()
  message(STATUS "Building without the tensorrt backend; to have it, set TENSORRT_INCLUDE_DIR to its headers")
endif()

# The chooser would still find a module whose headers are no longer named.
file(GLOB built RELATIVE ${modules} ${modules}/*.so)
foreach(file IN LISTS built)
  cmake_path(GET file STEM major)
  if(NOT TARGET backend_tensorrt_${major})
    file(REMOVE ${modules}/${file})
  endif()
endforeach()
