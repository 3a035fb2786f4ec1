ingot_layer(engine ingot_import ingot_passes ingot_cpu ingot_cuda ${CMAKE_DL_LIBS})
