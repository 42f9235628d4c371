include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/inferry)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(inferry_cli rknn_infer PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

install(TARGETS inferry inferry_plugin EXPORT inferry)
install(TARGETS inferry_cli rknn_infer)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(EXPORT inferry NAMESPACE inferry:: FILE inferryConfig.cmake DESTINATION ${package_dir})

# The build folder is a package too, so a plugin can be built without installing.
export(EXPORT inferry NAMESPACE inferry:: FILE lib/cmake/inferry/inferryConfig.cmake)

# Programs keep working with every later release.
write_basic_package_version_file(inferryConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/inferryConfigVersion.cmake DESTINATION ${package_dir})
