ingot_layer(cpu ingot_graph)
# Kernels fuse a multiply with an add only where they say so; plain loops are left to the compiler.
target_compile_options(ingot_cpu PRIVATE -ffp-contract=off -fno-math-errno)

function(compile_with options)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

compile_with(-O3 interpreter/plain.c words.c tile.c winograd.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
  compile_with("${avx2}" simd/avx2.c simd/words_avx2.c)
  compile_with("${avx2};-mavxvnni" simd/words_avxvnni.c)
  compile_with("${avx512}" simd/avx512.c)
  compile_with("${avx512};-mavx512vnni" simd/words_avx512vnni.c)
  compile_with("${avx512};-mavx512bf16" simd/words_avx512bf16.c)
  compile_with("${avx512};-mavx512bf16;-mamx-tile;-mamx-int8;-mamx-bf16" simd/words_amx.c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  compile_with(-march=armv8.2-a+dotprod simd/words_dotprod.c)
endif()

# Once they are instrumented, these take minutes to optimise fully.
file(GLOB kernels simd/*.c)
if(INGOT_SANITIZE)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -O1)
endif()
# clang takes as long just to instrument them, and the harness has them under the sanitizers.
if(INGOT_FUZZ)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()
