foreach(folder base graph import passes backend/cpu backend/cuda engine vision)
  add_subdirectory(${folder})
endforeach()
if(INGOT_PROGRAMS)
  add_subdirectory(media)
  add_subdirectory(cli)
endif()

# libingot.so. The public functions are in the engine and base layers, so those go in whole.
add_library(ingot_shared SHARED $<TARGET_OBJECTS:ingot_engine> $<TARGET_OBJECTS:ingot_base>)
target_link_libraries(ingot_shared PRIVATE ingot_engine)
ingot_publish_shared(ingot_shared ingot)

get_property(layers GLOBAL PROPERTY INGOT_LAYERS)
ingot_publish_static(ingot_static ingot ${layers})
target_link_libraries(ingot_static INTERFACE pthread ${CMAKE_DL_LIBS} m)
