foreach(folder base graph import passes backend/cpu backend/cuda engine vision media cli)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

# libingot.so. The public functions are in the engine and base layers, so those go in whole.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/engine/exports.map)
add_library(ingot_shared SHARED $<TARGET_OBJECTS:ingot_engine> $<TARGET_OBJECTS:ingot_base>)
target_include_directories(ingot_shared INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ingot_shared PRIVATE ingot_engine)
target_link_options(ingot_shared PRIVATE LINKER:--version-script=${exports})
set_target_properties(ingot_shared PROPERTIES
  OUTPUT_NAME ingot
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINKER_LANGUAGE C
  LINK_DEPENDS ${exports})
