file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  target_link_libraries(engine_${name} PRIVATE ingot_test_kit)
  add_dependencies(engine_${name} cuda-standin nvrtc-standin)
  target_compile_definitions(engine_${name} PRIVATE
    STANDIN_DRIVER="$<TARGET_FILE:cuda-standin>"
    STANDIN_NVRTC="$<TARGET_FILE:nvrtc-standin>"
    KERNEL_CACHE="${PROJECT_BINARY_DIR}/tests/harness/cache")
endforeach()

foreach(function malloc calloc realloc posix_memalign)
  target_link_options(engine_allocation_test PRIVATE LINKER:--wrap=${function})
endforeach()
