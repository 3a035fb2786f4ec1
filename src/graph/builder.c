/* The builder's errors and memory, and what a graph holds besides nodes. */
#include "graph/building.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* How far back to look for a guard that says the same. */
enum { RECENT_GUARDS = 32 };

void ig_builder_init(ig_builder *b, ig_graph *graph)
{
    *b = (ig_builder){.graph = graph,
                      .dims = graph->dims,
                      .region = &graph->body,
                      .placeholder = {.varies = true, .type = {.dtype = INGOT_FLOAT32}}};
}

bool ig_builder_ok(const ig_builder *b)
{
    return b->error.status == INGOT_OK && ig_dims_status(b->dims, NULL) == INGOT_OK;
}

ingot_status ig_builder_status(const ig_builder *b, ingot_error *error)
{
    if (b->error.status != INGOT_OK) {
        if (error) *error = b->error;
        return b->error.status;
    }
    ingot_status status = ig_dims_status(b->dims, error);
    if (status != INGOT_OK) ig_blame_origin(error, b->graph, b->origin);
    return status;
}

ig_value *ig_builder_fail(ig_builder *b, ingot_status status, const char *format, ...)
{
    if (b->error.status != INGOT_OK) return &b->placeholder;
    /* After the pool has failed, this complaint is about sizes of no meaning. */
    if (ig_dims_status(b->dims, &b->error) == INGOT_OK) {
        char message[2 * sizeof b->error.message];
        va_list args;
        va_start(args, format);
        vsnprintf(message, sizeof message, format, args);
        va_end(args);
        ig_error_set(&b->error, status, "%s", message);
    }
    ig_blame_origin(&b->error, b->graph, b->origin);
    return &b->placeholder;
}

ig_value *ig_fail_on_shapes(ig_builder *b, const char *problem, const ig_type *first,
                            const ig_type *second)
{
    if (!second)
        return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s: %s", problem,
                               ig_shape_phrase(b->dims, first).text);
    return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s: %s and %s", problem,
                           ig_shape_phrase(b->dims, first).text,
                           ig_shape_phrase(b->dims, second).text);
}

bool ig_check_rank(ig_builder *b, int rank)
{
    if (rank >= 0 && rank <= INGOT_MAX_RANK) return ig_builder_ok(b);
    ig_builder_fail(b, INGOT_UNSUPPORTED, "a tensor would have %d axes, and the limit is %d", rank,
                    INGOT_MAX_RANK);
    return false;
}

bool ig_check_axis(ig_builder *b, const ig_value *x, int axis)
{
    if (axis >= 0 && axis < x->type.rank) return ig_builder_ok(b);
    ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "axis %d is out of range for shape %s", axis,
                    ig_shape_phrase(b->dims, &x->type).text);
    return false;
}

bool ig_check_same_register(ig_builder *b, const ig_value *x, const ig_value *y)
{
    if (ig_register_type(x->type.dtype) != ig_register_type(y->type.dtype))
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the element types differ: %s and %s",
                        ingot_dtype_name(x->type.dtype), ingot_dtype_name(y->type.dtype));
    return ig_builder_ok(b);
}

static void *checked(ig_builder *b, void *memory)
{
    if (!memory) ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "out of memory");
    return memory;
}

void *ig_builder_alloc(ig_builder *b, size_t count, size_t size)
{
    return checked(b, ig_arena_array(&b->graph->arena, count, size));
}

void *ig_builder_copy(ig_builder *b, const void *items, size_t count, size_t size)
{
    return checked(b, ig_arena_copy(&b->graph->arena, items, count, size));
}

const char *ig_builder_string(ig_builder *b, const char *text)
{
    return checked(b, ig_arena_string(&b->graph->arena, text, text ? strlen(text) : 0));
}

bool ig_builder_append(ig_builder *b, void *array, int *count, const void *item, size_t size)
{
    if (!ig_builder_ok(b)) return false;
    char *items;
    memcpy(&items, array, sizeof items);
    items =
        checked(b, *count < INT_MAX ? ig_arena_grow(&b->graph->arena, items, *count, size) : NULL);
    if (!items) return false;
    memcpy(items + (size_t)(*count)++ * size, item, size);
    memcpy(array, &items, sizeof items);
    return true;
}

bool ig_add_source(ig_builder *b, const char *name, const char *op_type)
{
    ig_source source = {ig_builder_string(b, name), ig_builder_string(b, op_type)};
    return IG_APPEND(b, b->graph->sources, b->graph->source_count, source);
}

void ig_begin_source(ig_builder *b, const char *name, const char *op_type)
{
    uint32_t index = (uint32_t)b->graph->source_count;
    if (!ig_add_source(b, name, op_type)) return;
    const uint32_t *sources = ig_builder_copy(b, &index, 1, sizeof index);
    if (sources) b->origin = (ig_origin){sources, 1};
}

ig_origin ig_merge_origins(ig_builder *b, ig_origin first, ig_origin second)
{
    uint32_t merged[IG_MAX_ORIGINS];
    int count = 0;
    for (int i = 0, k = 0; count < IG_MAX_ORIGINS && (i < first.count || k < second.count);) {
        uint32_t x = i < first.count ? first.sources[i] : UINT32_MAX;
        uint32_t y = k < second.count ? second.sources[k] : UINT32_MAX;
        merged[count++] = x < y ? x : y;
        i += x <= y;
        k += y <= x;
    }
    const uint32_t *sources = ig_builder_copy(b, merged, count, sizeof *merged);
    return (ig_origin){sources, sources ? count : 0};
}

void ig_name_input(ig_builder *b, const char *name, ig_value *value)
{
    ig_named input = {ig_builder_string(b, name), value};
    IG_APPEND(b, b->graph->inputs, b->graph->input_count, input);
}

void ig_add_output(ig_builder *b, const char *name, ig_value *value)
{
    ig_named output = {ig_builder_string(b, name), value};
    IG_APPEND(b, b->graph->outputs, b->graph->output_count, output);
}

void ig_add_name(ig_builder *b, const char *name, ig_value *value)
{
    ig_named named = {ig_builder_string(b, name), value};
    IG_APPEND(b, b->graph->names, b->graph->name_count, named);
}

void ig_add_metadata(ig_builder *b, const char *key, const char *value)
{
    ig_metadata entry = {ig_builder_string(b, key), ig_builder_string(b, value)};
    IG_APPEND(b, b->graph->metadata, b->graph->metadata_count, entry);
}

void ig_append_guard(ig_builder *b, const ig_guard *guard)
{
    ig_guard copy = *guard;
    copy.origin = ig_merge_origins(b, guard->origin, (ig_origin){0});
    copy.problem = ig_builder_string(b, guard->problem);
    IG_APPEND(b, b->graph->guards, b->graph->guard_count, copy);
}

void ig_inherit_labels(ig_builder *b, const ig_graph *from)
{
    for (int i = 0; i < from->source_count; i++)
        ig_add_source(b, from->sources[i].name, from->sources[i].op_type);
    for (int i = 0; i < from->metadata_count; i++)
        ig_add_metadata(b, from->metadata[i].key, from->metadata[i].value);
}

void ig_inherit(ig_builder *b, const ig_graph *from)
{
    ig_inherit_labels(b, from);
    for (int i = 0; i < from->guard_count; i++) ig_append_guard(b, &from->guards[i]);
}

static bool certainly_holds(const ig_dims *pool, const ig_guard *guard)
{
    if (guard->kind == IG_GUARD_AT_MOST) return ig_dim_at_most(pool, guard->left, guard->right);
    return guard->left == guard->right ||
           (guard->kind == IG_GUARD_BROADCASTS && guard->left == IG_ONE);
}

static bool certainly_fails(const ig_dims *pool, const ig_guard *guard)
{
    if (!ig_dim_differs(pool, guard->left, guard->right)) return false;
    if (guard->kind == IG_GUARD_AT_MOST) return ig_dim_at_most(pool, guard->right, guard->left);
    return guard->kind == IG_GUARD_EQUAL || ig_dim_differs(pool, guard->left, IG_ONE);
}

static bool is_recent(const ig_graph *graph, const ig_guard *guard)
{
    for (int i = graph->guard_count - 1; i >= 0 && i >= graph->guard_count - RECENT_GUARDS; i--) {
        const ig_guard *old = &graph->guards[i];
        if (old->kind == guard->kind && old->left == guard->left && old->right == guard->right &&
            old->stage == guard->stage)
            return true;
    }
    return false;
}

static ig_dim stage_of_guard(const ig_builder *b, const ig_guard *guard)
{
    ig_dim stage =
        ig_latest_stage(b->dims, b->region->entered, (ig_dim[]){guard->left, guard->right}, 2);
    for (int i = 0; i < 2; i++)
        stage = ig_latest_stage(b->dims, stage, guard->shapes[i].dims, guard->shapes[i].rank);
    return stage;
}

void ig_add_guard(ig_builder *b, ig_guard_kind kind, ig_dim left, ig_dim right, const char *problem,
                  const ig_type *first, const ig_type *second)
{
    ig_guard guard = {
        .kind = kind, .left = left, .right = right, .origin = b->origin, .problem = problem};
    if (!ig_builder_ok(b) || certainly_holds(b->dims, &guard)) return;
    int shown = 0;
    if (first && first->dtype != INGOT_NO_DTYPE) guard.shapes[shown++] = *first;
    if (second && second->dtype != INGOT_NO_DTYPE) guard.shapes[shown++] = *second;
    guard.stage = stage_of_guard(b, &guard);
    if (!certainly_fails(b->dims, &guard)) {
        if (!is_recent(b->graph, &guard)) ig_append_guard(b, &guard);
    } else if (shown) {
        ig_fail_on_shapes(b, problem, &guard.shapes[0], shown == 2 ? &guard.shapes[1] : NULL);
    } else {
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s", problem);
    }
}
