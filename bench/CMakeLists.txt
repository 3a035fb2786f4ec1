add_executable(ingot-vision-bench vision.c)
target_link_libraries(ingot-vision-bench PRIVATE ingot_vision_shared m)
