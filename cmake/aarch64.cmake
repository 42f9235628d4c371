# Cross-builds for 64-bit Arm, with what `scripts/setup.sh arm64` brings: cmake -B build/arm64 --toolchain cmake/aarch64.cmake
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

get_filename_component(arm64 ${CMAKE_CURRENT_LIST_DIR}/../.deps/arm64 ABSOLUTE)
set(INFERRY_DEPS ${arm64} CACHE PATH "Where scripts/setup.sh unpacked the runtimes")
set(INFERRY_CUDA OFF CACHE BOOL "The host's CUDA compiler is not for Arm")
set(CMAKE_SYSROOT ${arm64}/sysroot)
set(CMAKE_FIND_ROOT_PATH ${arm64})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

set(libraries ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# Debian picks these two with links that only an installation makes.
set(search ${libraries}:${CMAKE_SYSROOT}/lib/aarch64-linux-gnu:${libraries}/blas:${libraries}/lapack)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -Wl,-rpath-link,${search})
endforeach()

# A Cortex-A72, as in the sysroot's proc/cpuinfo: NEON without SVE, like most boards.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a72 -L ${CMAKE_SYSROOT} -E LD_LIBRARY_PATH=${search})
