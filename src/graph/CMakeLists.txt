ingot_layer(graph ingot_base)
