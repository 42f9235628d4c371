# A build that pip or FetchContent drives has not been through scripts/setup.sh, so it fetches the runtimes
# itself. That needs no root, and writes only into the build folder.
if(SKBUILD)
  # The libraries are those of the wheels that the package depends on, where this Python has such wheels.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  if(Python_VERSION VERSION_LESS 3.11)
    set(job runtimes)
  else()
    set(job headers)
  endif()
  set(own_deps ${PROJECT_BINARY_DIR}/deps)
elseif(NOT PROJECT_IS_TOP_LEVEL AND NOT EXISTS ${PROJECT_SOURCE_DIR}/.deps AND NOT CMAKE_CROSSCOMPILING)
  set(job runtimes)
  set(own_deps ${PROJECT_BINARY_DIR}/deps)
else()
  set(job "")
  set(own_deps ${PROJECT_SOURCE_DIR}/.deps)
endif()
set(INFERRY_DEPS ${own_deps} CACHE PATH "Where scripts/setup.sh unpacked the runtimes")

if(job AND INFERRY_FETCH_RUNTIMES AND INFERRY_DEPS STREQUAL own_deps)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env INFERRY_DEPS=${INFERRY_DEPS} bash ${PROJECT_SOURCE_DIR}/scripts/setup.sh ${job}
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "inferry could not fetch its runtimes; mend that, or set INFERRY_FETCH_RUNTIMES=OFF")
  endif()
endif()

if(job STREQUAL "headers")
  find_path(OpenVINO_DIR OpenVINOConfig.cmake PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES openvino/cmake NO_DEFAULT_PATH)
endif()
