include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/inferry)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(inferry_cli rknn_infer PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

if(SKBUILD)  # A wheel holds no links, so the library would be in it under each of its three names.
  set_property(TARGET inferry PROPERTY VERSION)
  set_property(TARGET inferry PROPERTY SOVERSION)
elseif(INFERRY_RELEASE)  # Its wheels take the file that the soname names.
  set_property(TARGET inferry PROPERTY VERSION)
endif()
install(TARGETS inferry inferry_plugin EXPORT inferry)
install(TARGETS inferry_cli rknn_infer)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
foreach(name IN LISTS inferry_pinned)
  install(DIRECTORY ${INFERRY_LIBRARIES}/licenses/${name} DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party)
endforeach()
install(EXPORT inferry NAMESPACE inferry:: FILE inferryConfig.cmake DESTINATION ${package_dir})

# The font of labels. Where the system that builds has none, that of the system that runs is used.
find_path(INFERRY_FONT_ROOT fonts/truetype/dejavu/DejaVuSans.ttf PATHS ${INFERRY_DEPS}/font/usr/share /usr/share
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(INFERRY_FONT_ROOT)
  file(COPY ${INFERRY_FONT_ROOT}/fonts/truetype/dejavu/DejaVuSans.ttf DESTINATION ${PROJECT_BINARY_DIR}/lib/inferry/fonts)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/inferry/fonts DESTINATION ${CMAKE_INSTALL_LIBDIR}/inferry)
  install(FILES ${INFERRY_FONT_ROOT}/doc/fonts-dejavu-core/copyright
    DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party/dejavu OPTIONAL)
endif()

# The build folder is a package too, so a plugin can be built without installing.
export(EXPORT inferry NAMESPACE inferry:: FILE lib/cmake/inferry/inferryConfig.cmake)

# Programs keep working with every later release.
write_basic_package_version_file(inferryConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/inferryConfigVersion.cmake DESTINATION ${package_dir})

# Paths count from the .pc file, so the installation can be moved.
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
foreach(name inferry inferry-plugin)
  configure_file(packaging/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(SKBUILD)
  set(share ${SKBUILD_DATA_DIR}/share)
else()
  set(share ${CMAKE_INSTALL_DATAROOTDIR})
endif()
install(FILES packaging/completions/inferry.bash DESTINATION ${share}/bash-completion/completions RENAME inferry)
install(FILES packaging/completions/inferry.fish DESTINATION ${share}/fish/vendor_completions.d)
# Debian's zsh looks into the second under /usr, and all others into the first.
install(FILES packaging/completions/_inferry DESTINATION ${share}/zsh/site-functions)
install(FILES packaging/completions/_inferry DESTINATION ${share}/zsh/vendor-completions)
