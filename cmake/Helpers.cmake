# Links TARGET with a system library, or says which package brings it.
function(ingot_link_system target library header package)
  find_library(${library}_LIBRARY ${library})
  find_path(${library}_INCLUDE ${header})
  if(NOT ${library}_LIBRARY OR NOT ${library}_INCLUDE)
    message(FATAL_ERROR "${library} is missing: run `make setup`, or install ${package}")
  endif()
  target_include_directories(${target} SYSTEM PUBLIC ${${library}_INCLUDE})
  target_link_libraries(${target} PUBLIC ${${library}_LIBRARY})
endfunction()

# The C files under the current folder as the library ingot_NAME, which uses the libraries after it.
function(ingot_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(ingot_${name} STATIC ${sources})
  target_include_directories(ingot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY INGOT_LAYERS ingot_${name})
endfunction()

# Gives TARGET the text of FILE as the terminated `const char SYMBOL[]`.
function(ingot_embed target file symbol)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${output} -DSYMBOL=${symbol} -P ${script}
    DEPENDS ${file} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
