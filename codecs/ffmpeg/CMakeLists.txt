# The modules lib/inferry/codecs/ffmpeg-MAJOR.so and ffmpeg-bundled.so, which are one source against several FFmpegs.
# With neither of these settings there is one, for the FFmpeg that pkg-config finds.
set(INFERRY_FFMPEG_HEADERS "" CACHE STRING "Folders with the headers of one major of FFmpeg each, to build a module for")
set(INFERRY_BUNDLED_FFMPEG "" CACHE PATH "The prefix of an FFmpeg built with --build-suffix=-inferry, to bring along")

include(Libraries.cmake)

# What does not depend on FFmpeg's version is compiled once: the entry, and files of the library that hold no state.
set(src ${PROJECT_SOURCE_DIR}/src)
add_library(codec_entry OBJECT entry.cpp ${src}/io/byte_stream.cpp ${src}/media/content.cpp
  ${src}/media/pictures/picture_format.cpp ${src}/media/pictures/picture_tags.cpp ${src}/media/pictures/tiff.cpp)
target_include_directories(codec_entry PRIVATE ..)
target_link_libraries(codec_entry PUBLIC backend_basics)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources entry.cpp)

add_custom_target(codecs)
add_dependencies(inferry codecs)

# `ffmpeg` is a target with the headers and libraries.
function(inferry_add_ffmpeg_module name ffmpeg)
  add_library(ffmpeg_${name}_parts OBJECT ${sources})
  target_include_directories(ffmpeg_${name}_parts PUBLIC ..)
  target_compile_definitions(ffmpeg_${name}_parts PUBLIC
    INFERRY_FFMPEG_IS_BUNDLED=$<IF:$<STREQUAL:${name},bundled>,true,false>
    INFERRY_FFMPEG_HAS_BUNDLED=$<IF:$<BOOL:${INFERRY_BUNDLED_FFMPEG}>,true,false>)
  target_compile_options(ffmpeg_${name}_parts PRIVATE $<$<CONFIG:Release>:-O2>)
  target_link_libraries(ffmpeg_${name}_parts PUBLIC ${ffmpeg} inferry_private_headers fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

  inferry_add_module(ffmpeg_${name} ${PROJECT_BINARY_DIR}/lib/inferry/codecs ffmpeg-${name})
  target_link_libraries(ffmpeg_${name} PRIVATE ffmpeg_${name}_parts codec_entry)
  install(TARGETS ffmpeg_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/inferry/codecs)
  add_dependencies(codecs ffmpeg_${name})
endfunction()

foreach(headers IN LISTS INFERRY_FFMPEG_HEADERS)
  inferry_library_major(avcodec ${headers} avcodec)
  math(EXPR major "${avcodec} - 54")
  inferry_add_ffmpeg_stubs(ffmpeg_${major}_stubs ${headers})
  inferry_add_ffmpeg_module(${major} ffmpeg_${major}_stubs)
  # Not even in the build tree may it find the stubs.
  set_target_properties(ffmpeg_${major} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "")
endforeach()

if(INFERRY_BUNDLED_FFMPEG)
  inferry_bundle_ffmpeg(ffmpeg_bundled_libraries ${INFERRY_BUNDLED_FFMPEG})
  inferry_add_ffmpeg_module(bundled ffmpeg_bundled_libraries)
  set_target_properties(ffmpeg_bundled PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../runtimes/ffmpeg")
  add_library(ffmpeg_parts ALIAS ffmpeg_bundled_parts)  # For the unit tests.
elseif(NOT INFERRY_FFMPEG_HEADERS)
  pkg_check_modules(ffmpeg REQUIRED IMPORTED_TARGET GLOBAL
    libavcodec>=58.54.100 libavformat libavutil libswresample libswscale)
  string(REGEX MATCH "^[0-9]+" avcodec ${ffmpeg_libavcodec_VERSION})
  math(EXPR major "${avcodec} - 54")
  inferry_add_ffmpeg_module(${major} PkgConfig::ffmpeg)
  add_library(ffmpeg_parts ALIAS ffmpeg_${major}_parts)
endif()
