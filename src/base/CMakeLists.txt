ingot_layer(base m Threads::Threads)
# xxHash is compiled in from its header.
find_path(XXHASH_INCLUDE xxhash.h)
if(NOT XXHASH_INCLUDE)
  message(FATAL_ERROR "xxhash is missing: run `make setup`, or install libxxhash-dev")
endif()
target_include_directories(ingot_base SYSTEM PRIVATE ${XXHASH_INCLUDE})
