add_library(ingot_fuzz_targets STATIC targets.c)
target_include_directories(ingot_fuzz_targets PUBLIC ..)
target_link_libraries(ingot_fuzz_targets PUBLIC ingot_commands)
target_compile_definitions(ingot_fuzz_targets PRIVATE STORED="${PROJECT_SOURCE_DIR}/tests/stored")

add_executable(ingot_replay replay.c)
target_link_libraries(ingot_replay PRIVATE ingot_fuzz_targets)

if(INGOT_FUZZ)
  add_executable(ingot_fuzzer fuzzer.c)
  target_link_options(ingot_fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(ingot_fuzzer OBJECT fuzzer.c) # so that it is compiled and linted everywhere
endif()
target_link_libraries(ingot_fuzzer PRIVATE ingot_fuzz_targets)
