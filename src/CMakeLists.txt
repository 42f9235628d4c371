# A layer may include and link only what it USES, directly or through those. docs/architecture.md has the picture.
inferry_add_layer(core LIBRARIES fmt::fmt Threads::Threads PkgConfig::xxhash)
inferry_add_layer(io USES core LIBRARIES ${CMAKE_DL_LIBS} PkgConfig::curl PkgConfig::openssl PkgConfig::zip)
inferry_add_layer(config USES io LIBRARIES nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus PkgConfig::yaml)
inferry_add_layer(graph USES config LIBRARIES onnx_library)
inferry_add_layer(kernels USES core LIBRARIES PkgConfig::highway)
inferry_add_layer(runtime USES graph)
inferry_add_layer(media USES config kernels LIBRARIES PkgConfig::jpeg PkgConfig::freetype)
inferry_add_layer(families REGISTRY USES graph kernels)
inferry_add_layer(predict USES families runtime)
inferry_add_layer(pipeline ONE_UNIT USES media predict)
inferry_add_layer(sources REGISTRY ONE_UNIT USES pipeline)
inferry_add_layer(filters REGISTRY ONE_UNIT USES pipeline)
inferry_add_layer(analytics REGISTRY ONE_UNIT USES pipeline)
inferry_add_layer(server USES pipeline LIBRARIES PkgConfig::microhttpd PkgConfig::zlib)
inferry_add_layer(sinks REGISTRY USES server LIBRARIES PkgConfig::mosquitto)
inferry_add_layer(api USES sources filters analytics sinks)
target_include_directories(inferry_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)  # For the stages' registries.
inferry_add_layer(verify USES api)

# The headers alone, which is all that a plugin needs.
add_library(inferry_plugin INTERFACE)
add_library(inferry::plugin ALIAS inferry_plugin)
set_target_properties(inferry_plugin PROPERTIES EXPORT_NAME plugin)
target_compile_features(inferry_plugin INTERFACE cxx_std_20)
target_include_directories(inferry_plugin INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_library(inferry SHARED)
add_library(inferry::inferry ALIAS inferry)
get_property(layers GLOBAL PROPERTY inferry_layers)
list(TRANSFORM layers REPLACE .+ $<TARGET_OBJECTS:\\0> OUTPUT_VARIABLE objects)
target_sources(inferry PRIVATE ${objects})
target_link_libraries(inferry PUBLIC inferry_plugin PRIVATE ${layers})
target_link_options(inferry PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/library.map)
# Threads that were left behind, and their exit handlers, must survive a dlclose.
target_link_options(inferry PRIVATE -Wl,-z,nodelete)
# The promise is source compatibility, so each minor release has its own soname.
set_target_properties(inferry PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The library starts it, to time the CPU runtimes.
add_executable(time_runtimes time_runtimes.cpp)
target_link_libraries(time_runtimes PRIVATE inferry inferry_private_headers)
set_target_properties(time_runtimes PROPERTIES OUTPUT_NAME time-runtimes
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/inferry INSTALL_RPATH "$ORIGIN/..")
install(TARGETS time_runtimes DESTINATION ${CMAKE_INSTALL_LIBDIR}/inferry)

# The command sees the public headers only.
add_executable(inferry_cli)
inferry_add_folder(inferry_cli cli)
inferry_check_includes(inferry_cli cli cli)
target_include_directories(inferry_cli PRIVATE .)
target_link_libraries(inferry_cli PRIVATE inferry CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
set_target_properties(inferry_cli PROPERTIES OUTPUT_NAME inferry)
add_dependencies(inferry_cli time_runtimes)

# Only what works on each pixel or cell needs -O3, which takes about twice as long to compile as -O1.
foreach(name api cli config graph io runtime server sinks sources verify)
  target_compile_options(inferry_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
foreach(name analytics pipeline predict)
  target_compile_options(inferry_${name} PRIVATE $<$<CONFIG:Release>:-O2>)
endforeach()

# Highway compiles these once for each instruction set, by including them again.
set_source_files_properties(kernels/peaks.cpp kernels/resample.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
