# Stand-ins for the vendors' libraries. They are never installed.
add_library(simulator STATIC simulator.cpp)
target_link_libraries(simulator PUBLIC backend_support inferry PRIVATE nlohmann_json::nlohmann_json)

# Each is built twice: as a current release, and as an old one that lacks some functions.
function(add_simulator name file)
  add_library(${name}_simulation OBJECT ${ARGN})
  target_link_libraries(${name}_simulation PUBLIC simulator)
  foreach(age current old)
    add_library(${name}_${age} MODULE)
    target_link_libraries(${name}_${age} PRIVATE ${name}_simulation)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_${age}.map)
    set(hidden "")
    if(age STREQUAL old)
      list(JOIN ${name}_newer "; " hidden)
      string(APPEND hidden ";")
    endif()
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: rknn_*; Snpe_*; rpcmem_*; im*; releasebuffer_*; wrapbuffer_*; local: @hidden@ *; };\n" @ONLY)
    target_link_options(${name}_${age} PRIVATE -Wl,--no-undefined -Wl,--version-script=${script})
    set_target_properties(${name}_${age} PROPERTIES OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${age})
  endforeach()
endfunction()

set(rknn_newer rknn_mem_sync rknn_set_input_shapes rknn_register_custom_ops rknn_custom_op_get_op_attr)
add_simulator(rknn rknnrt rknn_api.cpp rknn_memory.cpp rknn_model.cpp)
target_include_directories(rknn_simulation PRIVATE ${PROJECT_SOURCE_DIR}/plugins/rknn_template/include)

set(rga_newer importbuffer_fd)
add_simulator(rga rga rga_api.cpp)

set(snpe_newer Snpe_UserBufferEncodingBool_Create Snpe_UserBufferEncodingBool_Delete Snpe_UserMemoryMap_AddFdOffset
  Snpe_SNPE_RegisterUserMemoryMappedBuffers Snpe_SNPE_DeregisterUserMemoryMappedBuffers)
add_simulator(snpe SNPE snpe_buffers.cpp snpe_network.cpp snpe_objects.cpp)
foreach(age current old)  # It holds FastRPC's allocator too.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${age})
  file(CREATE_LINK libSNPE.so ${CMAKE_CURRENT_BINARY_DIR}/${age}/libcdsprpc.so SYMBOLIC)
endforeach()

add_custom_target(simulators DEPENDS rknn_current rknn_old rga_current rga_old snpe_current snpe_old)
