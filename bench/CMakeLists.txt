add_executable(ingot-vision-bench vision.c)
target_link_libraries(ingot-vision-bench PRIVATE ingot_vision_shared m)

add_executable(bench_codec codec.c)
target_link_libraries(bench_codec PRIVATE ingot_media Threads::Threads)

add_executable(bench_shapes shapes.c)
target_link_libraries(bench_shapes PRIVATE ingot_shared m)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_library(hide_avx512 MODULE hide_avx512.c)
endif()
