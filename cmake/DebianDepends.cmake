# CPack reads this before it makes each package.
#
# A .deb depends on what the library and the command link. CPack's own search would also look into the backends,
# which are loaded only where their vendors' libraries are, and it cannot cross-build.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build)
file(WRITE ${build}/debian/control "")
if(CPACK_DEBIAN_PACKAGE_ARCHITECTURE)
  set(ENV{DEB_HOST_ARCH} ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})
endif()
execute_process(
  COMMAND dpkg-shlibdeps -O --ignore-missing-info -llib lib/libinferry.so lib/inferry/bundled-ops.so bin/inferry
  WORKING_DIRECTORY ${build} OUTPUT_VARIABLE found ERROR_VARIABLE said OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT found MATCHES "^shlibs:Depends=(.+)")
  message(FATAL_ERROR "A .deb needs dpkg-shlibdeps, from dpkg-dev; `cpack -G TGZ` does without. ${said}")
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}")
