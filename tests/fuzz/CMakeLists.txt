file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
add_library(fuzz_targets OBJECT ${targets} target.cpp model_mutator.cpp)
target_include_directories(fuzz_targets PUBLIC ..)
target_link_libraries(fuzz_targets PUBLIC inferry_private_headers fmt::fmt onnx)
target_link_options(fuzz_targets INTERFACE -Wl,--wrap=open)  # See target.cpp.

# The test build runs the targets on their seeds, and compiles libFuzzer's entry points for the linter.
add_executable(fuzz_tests seeds_test.cpp)
target_link_libraries(fuzz_tests PRIVATE fuzz_targets lower_layers upper_layers test_support)
add_dependencies(fuzz_tests bundled_ops)
add_test(NAME fuzz_tests COMMAND fuzz_tests --gtest_brief=1)
add_library(fuzz_entry OBJECT libfuzzer.cpp)
target_link_libraries(fuzz_entry PRIVATE fuzz_targets)

if(NOT INFERRY_SANITIZE MATCHES fuzzer)
  return()
endif()

# The parsers alone. The linker drops what their files also hold, such as downloading and opening models.
set(patterns core/* graph/* media/jpeg media/npy media/picture_* media/tiff media/url pipeline/run_* runtime/artifact runtime/engine_file
  runtime/plan_prefix tasks/label* tasks/metadata* tasks/recipe*)
list(TRANSFORM patterns REPLACE .+ ${PROJECT_SOURCE_DIR}/src/\\0.cpp)
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${patterns})
get_target_property(libraries lower_layers LINK_LIBRARIES)
add_library(parsers STATIC ${parsers})
target_link_libraries(parsers PUBLIC ${libraries})
target_compile_options(parsers PRIVATE -ffunction-sections)
target_compile_definitions(parsers PRIVATE _GLIBCXX_ASSERTIONS)

add_executable(fuzzer)
target_link_libraries(fuzzer PRIVATE fuzz_entry fuzz_targets parsers)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -Wl,--as-needed,--gc-sections,-z,start-stop-gc)
add_dependencies(fuzzer bundled_ops)
set_property(TARGET bundled_ops PROPERTY LINK_OPTIONS "")  # Clang leaves the sanitizers' symbols to the program.
