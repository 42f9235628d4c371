# The release's toolchain, with what `scripts/setup.sh release` brings. Nothing is taken from the machine that builds.
set(CMAKE_SYSTEM_NAME Linux)
get_filename_component(release ${CMAKE_CURRENT_LIST_DIR}/../../.deps/release REALPATH)
set(target ${release}/${CMAKE_SYSTEM_PROCESSOR})
set(triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${release}/toolchain/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${release}/toolchain/bin/${triple}-g++)

set(INFERRY_DEPS ${target} CACHE PATH "Where scripts/setup.sh unpacked the runtimes")
set(CMAKE_FIND_ROOT_PATH ${target} ${release}/toolchain/${triple}/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${target}/libraries/lib/pkgconfig)
unset(ENV{PKG_CONFIG_PATH})

set(INFERRY_RELEASE ON)
set(INFERRY_PINNED all CACHE STRING "")
set(INFERRY_SOURCES ${release}/../sources CACHE PATH "")
set(INFERRY_REQUIRE_BACKENDS ON CACHE BOOL "")

# The compiler takes its libstdc++.so from the first of these folders: Debian 11's, and the rest linked statically.
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
    "-L${target}/stdc++ -pthread -Wl,--exclude-libs,ALL,--as-needed,--gc-sections,-z,relro,-z,now")
endforeach()
