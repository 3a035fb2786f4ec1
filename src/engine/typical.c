#include "engine/typical.h"

#include "base/sizes.h"
#include "graph/shapes.h"

static const int64_t sizes_to_try[] = {256, 224, 320, 128, 384, 512, 64, 640, 32, 16, 3, 1};

static void guess(const ig_graph *graph, int64_t size, int64_t *symbols, ingot_shape *shapes)
{
    const ig_dims *pool = graph->dims;
    for (int i = 0; i < ig_dims_symbol_count(pool); i++) symbols[i] = 0;
    for (int input = 0; input < graph->input_count; input++) {
        const ig_type *type = &graph->inputs[input].value->type;
        shapes[input].rank = type->rank;
        for (int axis = 0; axis < type->rank; axis++) {
            ig_dim dim = type->dims[axis];
            int64_t value = ig_min(axis == 0 ? 1 : size, ig_dim_high(pool, dim));
            value = ig_max(value, ig_dim_low(pool, dim));
            int symbol = ig_dim_symbol_index(pool, dim);
            if (symbol >= 0 && symbols[symbol] == 0) symbols[symbol] = value;
            shapes[input].dims[axis] = symbol >= 0 ? symbols[symbol] : value;
        }
    }
}

int64_t *ig_typical_dim_values(const ig_graph *graph, ig_arena *arena)
{
    int64_t *values = IG_ARENA_NEW(arena, int64_t, ig_dims_count(graph->dims));
    int64_t *symbols = IG_ARENA_NEW(arena, int64_t, ig_dims_symbol_count(graph->dims));
    ingot_shape *shapes = IG_ARENA_NEW(arena, ingot_shape, graph->input_count);
    if (!values || !symbols || !shapes) return NULL;
    for (size_t i = 0; i < IG_COUNT(sizes_to_try); i++) {
        guess(graph, sizes_to_try[i], symbols, shapes);
        if (ig_bind_shapes(graph, shapes, values, NULL) == INGOT_OK) return values;
    }
    guess(graph, sizes_to_try[0], symbols, shapes);
    ig_dims_evaluate(graph->dims, symbols, values);
    return values;
}
