# Only this folder and the public headers are on the include path.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ingot_vision_objects OBJECT ${sources})
target_include_directories(ingot_vision_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_library(ingot_vision STATIC $<TARGET_OBJECTS:ingot_vision_objects>)
target_link_libraries(ingot_vision PUBLIC ingot_engine Threads::Threads m)

add_library(ingot_vision_shared SHARED $<TARGET_OBJECTS:ingot_vision_objects>)
target_link_libraries(ingot_vision_shared PUBLIC ingot_shared PRIVATE Threads::Threads m)
ingot_publish_shared(ingot_vision_shared ingot-vision)

ingot_publish_static(ingot_vision_static ingot-vision ingot_vision_objects)
target_link_libraries(ingot_vision_static INTERFACE ingot_static)
