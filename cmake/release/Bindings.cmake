# The Python module of each wheel, in python/VERSION. No Python for the target runs here, which nanobind's own
# CMake files would need.
file(GLOB versions RELATIVE ${INFERRY_DEPS}/python ${INFERRY_DEPS}/python/3.*)
file(GLOB sources ${PROJECT_SOURCE_DIR}/python/native/*.cpp)
set(nanobind ${INFERRY_DEPS}/../nanobind/nanobind)

foreach(version IN LISTS versions)
  set(parts nanobind_${version})
  add_library(${parts} STATIC ${nanobind}/src/nb_combined.cpp)
  target_include_directories(${parts} SYSTEM PUBLIC
    ${INFERRY_DEPS}/python/${version} ${nanobind}/include ${nanobind}/ext/robin_map/include)
  target_compile_definitions(${parts} PRIVATE NB_BUILD NB_COMPACT_ASSERTIONS)
  target_compile_options(${parts} PRIVATE -w PUBLIC -Os -fno-strict-aliasing -ffunction-sections -fdata-sections)
  if(version VERSION_GREATER_EQUAL 3.12)
    target_compile_definitions(${parts} PUBLIC Py_LIMITED_API=0x030C0000)
  endif()

  add_library(native_${version} MODULE ${sources})
  target_compile_definitions(native_${version} PRIVATE NB_DOMAIN=inferry)
  target_link_libraries(native_${version} PRIVATE ${parts} inferry Threads::Threads)
  target_link_options(native_${version} PRIVATE -s -Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/bindings.map)
  set_target_properties(native_${version} PROPERTIES PREFIX "" OUTPUT_NAME _native
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/${version}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lib")
endforeach()
