ingot_layer(cpu ingot_graph)
# Kernels fuse a multiply with an add only where they say so; plain loops are left to the compiler.
target_compile_options(ingot_cpu PRIVATE -ffp-contract=off -fno-math-errno)
set_source_files_properties(interpreter/plain.c tile.c PROPERTIES COMPILE_OPTIONS -O3)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set_source_files_properties(simd/avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
  set_source_files_properties(simd/avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512f;-mfma;-mf16c")
endif()
