ingot_layer(import ingot_graph)
