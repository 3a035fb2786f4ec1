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

# Makes TARGET libNAME.so, with a soname and the public symbols alone.
function(ingot_publish_shared target name)
  set(exports ${PROJECT_SOURCE_DIR}/src/engine/exports.map)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LINKER_LANGUAGE C
    LINK_DEPENDS ${exports})
endfunction()

# Makes TARGET libNAME.a from the objects of the targets after it. They are linked into one first,
# so that all but the public symbols can be local and cannot clash with a program's.
function(ingot_publish_static target name)
  set(whole ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
  add_custom_command(
    OUTPUT ${whole}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${whole} ${objects}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=ingot_* ${whole}
    DEPENDS ${ARGN} ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC ${whole})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LINKER_LANGUAGE C)
endfunction()
