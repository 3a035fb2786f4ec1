if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  return()
endif()

add_library(ingot_x86_emulation STATIC EXCLUDE_FROM_ALL x86.c)
target_compile_options(ingot_x86_emulation PUBLIC -mavx2 -mfma -mf16c -ffp-contract=off -Wno-psabi)

# The harness again, linked with these objects in place of the back end's own.
set(cpu ${PROJECT_SOURCE_DIR}/src/backend/cpu)
set(with_bf16 ${cpu}/simd/words_avx512bf16.c ${cpu}/simd/words_amx.c)
add_executable(ingot_harness_emulated EXCLUDE_FROM_ALL ${cpu}/isa.c ${cpu}/simd/avx512.c
  ${cpu}/simd/words_avxvnni.c ${cpu}/simd/words_avx512vnni.c ${with_bf16})
set_source_files_properties(${with_bf16} PROPERTIES COMPILE_DEFINITIONS EMULATES_BF16)
target_compile_options(ingot_harness_emulated PRIVATE -O1 -g0 -include ${CMAKE_CURRENT_SOURCE_DIR}/x86.h)
target_link_libraries(ingot_harness_emulated PRIVATE ingot_harness_objects ingot_x86_emulation)
set_target_properties(ingot_harness_emulated PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

set(harness $<TARGET_FILE:ingot_harness_emulated> --device cpu)
add_custom_target(run_emulated_harness USES_TERMINAL DEPENDS ingot_harness_emulated
  COMMAND INGOT_CPU_ISA=avxvnni ${harness} --filter int8
  COMMAND INGOT_CPU_ISA=avx512 ${harness}
  COMMAND INGOT_CPU_ISA=amx ${harness} --filter int8
  COMMAND INGOT_CPU_ISA=amx ${harness} --filter bf16)
