add_executable(ingot-vision-bench vision.c)
target_link_libraries(ingot-vision-bench PRIVATE ingot_vision_shared m)

add_executable(bench_codec codec.c)
target_link_libraries(bench_codec PRIVATE ingot_media Threads::Threads)

add_executable(bench_shapes shapes.c)
target_link_libraries(bench_shapes PRIVATE ingot_shared m)
