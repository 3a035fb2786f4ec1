add_library(ingot_test_devices STATIC devices.c)
target_link_libraries(ingot_test_devices PUBLIC ingot_test_kit)
ingot_link_system(ingot_test_devices cmocka cmocka.h libcmocka-dev)
add_dependencies(ingot_test_devices cuda-standin nvrtc-standin)
target_compile_definitions(ingot_test_devices PUBLIC
  STANDIN_DRIVER="$<TARGET_FILE:cuda-standin>"
  STANDIN_NVRTC="$<TARGET_FILE:nvrtc-standin>"
  KERNEL_CACHE="${PROJECT_BINARY_DIR}/tests/harness/cache")

foreach(test engine_allocation engine_control vision_allocation)
  target_sources(${test}_test PRIVATE allocations.c)
  foreach(function malloc calloc realloc posix_memalign)
    target_link_options(${test}_test PRIVATE LINKER:--wrap=${function})
  endforeach()
endforeach()
