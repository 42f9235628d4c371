# Each library is the system's where that is new enough, and is otherwise built from its pinned source.
set(INFERRY_SOURCES ${INFERRY_DEPS}/sources CACHE PATH "Where the archives of the pinned sources are kept")
set(INFERRY_LIBRARIES ${INFERRY_DEPS}/libraries CACHE PATH "Where the libraries from pinned sources are installed")
set(inferry_pinned "")

# Builds the pinned sources in `ARGN`, and has the searches that follow find them first.
function(inferry_pin)
  set(toolchain "")
  if(CMAKE_CROSSCOMPILING)
    get_filename_component(toolchain ${CMAKE_TOOLCHAIN_FILE} ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
  endif()
  get_filename_component(tools ${CMAKE_COMMAND} DIRECTORY)
  foreach(name IN LISTS ARGN)
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} "PATH=${tools}:$ENV{PATH}"
        CMAKE_TOOLCHAIN_FILE=${toolchain} INFERRY_SOURCES=${INFERRY_SOURCES}
        bash ${PROJECT_SOURCE_DIR}/scripts/libraries.sh ${INFERRY_LIBRARIES} ${name}
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "inferry could not build ${name}; mend that, or install the system's package of it")
    endif()
    # A later search would take it for the system's, and so never rebuild it.
    set(inferry_pins_${name} ON CACHE INTERNAL "")
  endforeach()
  list(PREPEND CMAKE_PREFIX_PATH ${INFERRY_LIBRARIES})
  list(REMOVE_DUPLICATES CMAKE_PREFIX_PATH)
  set(CMAKE_PREFIX_PATH ${CMAKE_PREFIX_PATH} PARENT_SCOPE)
  set(inferry_pinned ${inferry_pinned} ${ARGN} PARENT_SCOPE)
endfunction()

# Calls the search in `ARGN` and sets `found` as that sets VARIABLE_FOUND, unless `name` is to be pinned anyway.
macro(inferry_ask_system name variable search)
  set(found OFF)
  if(NOT (INFERRY_PINNED STREQUAL "all" OR "${name}" IN_LIST INFERRY_PINNED OR inferry_pins_${name}))
    cmake_language(CALL ${search} ${variable} ${ARGN} QUIET)
    set(found ${${variable}_FOUND})
  endif()
endmacro()

macro(inferry_require_package name package version)
  inferry_ask_system(${name} ${package} find_package ${version} CONFIG)
  if(NOT found)
    inferry_pin(${name})
    unset(${package}_DIR CACHE)
    find_package(${package} ${version} CONFIG REQUIRED)
  endif()
endmacro()

# Makes the target PkgConfig::NAME.
macro(inferry_require_module name module)
  inferry_ask_system(${name} ${name} pkg_check_modules IMPORTED_TARGET ${module})
  if(NOT found)
    inferry_pin(${name})
    pkg_check_modules(pinned_${name} REQUIRED IMPORTED_TARGET ${module})
    add_library(PkgConfig::${name} ALIAS PkgConfig::pinned_${name})
  endif()
endmacro()
