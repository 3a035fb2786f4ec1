ingot_layer(cuda ingot_graph ${CMAKE_DL_LIBS})

# NVRTC compiles the kernels at run time, so the library holds their text.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu kernels/*.cuh)
foreach(kernel ${kernels})
  get_filename_component(name ${kernel} NAME_WE)
  ingot_embed(ingot_cuda ${kernel} ig_cuda_source_${name})
endforeach()
