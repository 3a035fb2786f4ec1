#include "engine/typical.h"

#include "base/sizes.h"
#include "graph/shapes.h"

static const int64_t sizes_to_try[] = {256, 224, 320, 128, 384, 512, 64, 640, 32, 16, 3, 1};

enum { SIZE_FROM_DATA = 64 };

static void guess(const ig_graph *graph, const ingot_shape *const *known, int64_t size,
                  int64_t *symbols, ingot_shape *shapes)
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
            if (known && known[input] && known[input]->dims[axis] != INGOT_DYNAMIC)
                value = known[input]->dims[axis];
            int symbol = ig_dim_symbol_index(pool, dim);
            if (symbol >= 0 && symbols[symbol] == 0) symbols[symbol] = value;
            shapes[input].dims[axis] = symbol >= 0 ? symbols[symbol] : value;
        }
    }
}

static void guess_local_symbols(const ig_dims *pool, int64_t *values)
{
    for (ig_dim dim = IG_ONE; dim < ig_dims_count(pool); dim++) {
        if (ig_dim_stage(pool, dim) != dim) continue;
        int64_t value =
            ig_max(ig_dim_low(pool, dim), ig_min(SIZE_FROM_DATA, ig_dim_high(pool, dim)));
        ig_dims_evaluate_stage(pool, dim, value, values);
    }
}

int64_t *ig_typical_dim_values(const ig_graph *graph, const ingot_shape *const *known,
                               ig_arena *arena)
{
    int64_t *values = IG_ARENA_NEW(arena, int64_t, ig_dims_count(graph->dims));
    int64_t *symbols = IG_ARENA_NEW(arena, int64_t, ig_dims_symbol_count(graph->dims));
    ingot_shape *shapes = IG_ARENA_NEW(arena, ingot_shape, graph->input_count);
    if (!values || !symbols || !shapes) return NULL;
    bool fits = false;
    for (size_t i = 0; i < IG_COUNT(sizes_to_try) && !fits; i++) {
        guess(graph, known, sizes_to_try[i], symbols, shapes);
        fits = ig_bind_shapes(graph, shapes, values, NULL) == INGOT_OK;
    }
    if (!fits) {
        guess(graph, known, sizes_to_try[0], symbols, shapes);
        ig_dims_evaluate(graph->dims, symbols, values);
    }
    guess_local_symbols(graph->dims, values);
    return values;
}
