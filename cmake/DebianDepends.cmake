# CPack reads this before it makes each package.
#
# A .deb from source depends on the packages that hold what the library, the command and the module for FFmpeg link,
# at this machine's versions.
# CPack's own search cannot cross-build, and would add vendors' libraries, which the backends can do without.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build)
file(GLOB codecs ${build}/lib/inferry/codecs/*.so)
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C readelf --dynamic ${build}/lib/libinferry.so ${build}/bin/inferry ${codecs}
  OUTPUT_VARIABLE tags COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "Shared library: \\[lib[^]]+\\]" libraries "${tags}")
list(TRANSFORM libraries REPLACE ".*\\[(.*)\\]" "\\1")
list(FILTER libraries EXCLUDE REGEX "inferry")
list(REMOVE_DUPLICATES libraries)

set(depends "")
foreach(library IN LISTS libraries)
  execute_process(COMMAND dpkg-query --search "*/lib/*-linux-gnu/${library}" "/usr/lib/${library}"
    OUTPUT_VARIABLE owner ERROR_QUIET)
  if(NOT owner MATCHES "^(([^: ]+)(:[^: ]+)?): ")
    message(WARNING "No Debian package holds ${library}, so the .deb does not ask for it")
    continue()
  endif()
  set(package ${CMAKE_MATCH_2})
  execute_process(COMMAND dpkg-query --show "--showformat=\${Version}" ${CMAKE_MATCH_1} OUTPUT_VARIABLE version)
  string(REGEX REPLACE "-[^-]*$" "" version "${version}")
  list(APPEND depends "${package} (>= ${version})")
endforeach()
list(REMOVE_DUPLICATES depends)
list(SORT depends)
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
