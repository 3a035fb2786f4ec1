# What the two programs share is a static library, so that each takes only what it uses.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/(main\\.c|trtexec/.*)$")
add_library(ingot_commands STATIC ${sources})
target_include_directories(ingot_commands PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ingot_commands PUBLIC ingot_vision ingot_media ingot_engine Threads::Threads)
ingot_link_system(ingot_commands cjson cjson/cJSON.h libcjson-dev)
ingot_embed(ingot_commands ${CMAKE_CURRENT_SOURCE_DIR}/profile/page.html cli_profile_page)

function(ingot_program target name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE ingot_commands)
endfunction()

ingot_program(ingot_cli ingot main.c)
file(GLOB sources CONFIGURE_DEPENDS trtexec/*.c)
ingot_program(ingot_trtexec ingot-trtexec ${sources})
