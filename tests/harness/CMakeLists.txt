# Seeded graphs and the comparison with the reference, which the engine's unit tests use too.
add_library(ingot_test_kit STATIC kit.c compare.c)
target_include_directories(ingot_test_kit PUBLIC ..)
target_link_libraries(ingot_test_kit PUBLIC ingot_graph)

add_library(ingot_harness_objects OBJECT main.c variant.c check_step.c run_trial.c report.c
  cases_products.c cases_generated.c cases_composites.c cases_attention.c cases_vision.c
  cases_irregular.c cases_integers.c)
target_link_libraries(ingot_harness_objects PUBLIC ingot_engine ingot_test_kit)
add_executable(ingot_harness)
target_link_libraries(ingot_harness PRIVATE ingot_harness_objects)

function(ingot_harness_test name environment)
  add_test(NAME harness_${name} COMMAND ingot_harness ${ARGN})
  set_tests_properties(harness_${name} PROPERTIES
    SKIP_RETURN_CODE 77
    ENVIRONMENT "INGOT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;${environment}")
endfunction()

# The later ones differ from those before only in the precisions that they are tried in.
ingot_harness_test(cpu_baseline INGOT_CPU_ISA=baseline --device cpu)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  ingot_harness_test(cpu_dotprod INGOT_CPU_ISA=dotprod --device cpu --filter int8)
else()
  ingot_harness_test(cpu_avx2 INGOT_CPU_ISA=avx2 --device cpu)
  ingot_harness_test(cpu_avxvnni INGOT_CPU_ISA=avxvnni --device cpu --filter int8)
  ingot_harness_test(cpu_avx512 INGOT_CPU_ISA=avx512 --device cpu)
  ingot_harness_test(cpu_amx_int8 INGOT_CPU_ISA=amx --device cpu --filter int8)
  ingot_harness_test(cpu_amx_bf16 INGOT_CPU_ISA=amx --device cpu --filter bf16)
endif()

foreach(architecture 75 90)
  ingot_harness_test(compile_sm_${architecture} "" --compile-only ${architecture} --small)
endforeach()

if(TARGET cuda-standin)
  add_dependencies(ingot_harness cuda-standin nvrtc-standin)
  set(standin
    "INGOT_CUDA_DRIVER=$<TARGET_FILE:cuda-standin>;INGOT_NVRTC=$<TARGET_FILE:nvrtc-standin>")
  ingot_harness_test(standin "${standin}" --device cuda --small)
  ingot_harness_test(standin_mma "${standin};INGOT_STANDIN_CARD=86"
    --device cuda --small --filter " mma " --tactic mma)
endif()
