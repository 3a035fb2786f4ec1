ingot_layer(passes ingot_graph)
