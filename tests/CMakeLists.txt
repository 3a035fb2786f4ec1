# Each unit/LAYER/*_test.c is a cmocka program. It links with its layer and with the other C files
# of its folder.
function(ingot_unit_tests layer)
  file(GLOB tests CONFIGURE_DEPENDS unit/${layer}/*_test.c)
  file(GLOB support CONFIGURE_DEPENDS unit/${layer}/*.c)
  list(FILTER support EXCLUDE REGEX "_test\\.c$")
  foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${layer}_${name} ${source} ${support})
    target_include_directories(${layer}_${name} PRIVATE .)
    target_link_libraries(${layer}_${name} PUBLIC ingot_${layer} ${ARGN})
    ingot_link_system(${layer}_${name} cmocka cmocka.h libcmocka-dev)
    add_test(NAME ${layer}_${name} COMMAND ${layer}_${name})
  endforeach()
endfunction()

ingot_unit_tests(passes ingot_test_kit)
foreach(layer base graph import cpu cuda engine media vision)
  ingot_unit_tests(${layer})
endforeach()

# The video module is looked for beside the program.
if(TARGET ingot_video)
  set_target_properties(media_video_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
else()
  set_tests_properties(media_video_test PROPERTIES DISABLED ON)
endif()

foreach(folder standin harness unit/engine)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
