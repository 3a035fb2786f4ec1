# Stand-ins for the CUDA driver and NVRTC, which run kernels on the host. They are not
# sanitized themselves: ASan cannot follow their fibers.
function(ingot_standin name)
  add_library(${name}-standin SHARED ${ARGN})
  target_include_directories(${name}-standin PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name}-standin PRIVATE -fno-sanitize=all)
  target_link_options(${name}-standin PRIVATE -fno-sanitize=all -Wl,-Bsymbolic)
  target_link_libraries(${name}-standin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

ingot_standin(cuda context.c execute.c fiber.c memory.c module.c stream.c tensor_map.c)
ingot_standin(nvrtc nvrtc.c)
ingot_embed(nvrtc-standin ${CMAKE_CURRENT_SOURCE_DIR}/kernel_abi.h standin_kernel_abi)
ingot_embed(nvrtc-standin ${CMAKE_CURRENT_SOURCE_DIR}/prelude.cuh standin_prelude)
ingot_embed(nvrtc-standin ${CMAKE_CURRENT_SOURCE_DIR}/hopper.cuh standin_hopper)

file(GLOB tests CONFIGURE_DEPENDS ../unit/cuda/*_test.c)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_dependencies(cuda_${name} cuda-standin nvrtc-standin)
  target_compile_definitions(cuda_${name} PRIVATE STANDIN_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
endforeach()

find_path(CUDA_HEADERS nvrtc.h PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(cuda_abi_test SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
