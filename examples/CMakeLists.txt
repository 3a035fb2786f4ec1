# These use libingot.so, as a program outside the project would.
add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE ingot_shared)

add_executable(demo demo/demo.c)
target_link_libraries(demo PRIVATE ingot_shared m)

add_executable(build_unet build_unet.c)
target_link_libraries(build_unet PRIVATE ingot_shared)

# A plugin needs the headers alone.
add_library(slopes MODULE plugin/slopes.c)
target_include_directories(slopes PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(slopes PRIVATE m)
