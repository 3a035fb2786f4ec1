/* Writing a graph; codec.h has the format. */
#include "graph/serialize.h"

#include "base/sizes.h"
#include "graph/codec.h"
#include "graph/pointer_map.h"

#include <string.h>

typedef struct {
    const ig_graph *graph;
    ig_codec c; /* its arena is the caller's */
    bool with_constants;
    uint32_t *numbers; /* by id */
    uint32_t defined;
    ig_pointer_map offsets; /* of the constants' data, plus 1: several may share theirs */
    size_t constant_bytes;
    ig_bytes *pieces;
    size_t piece_count;
} writer;

static void put(writer *w, uint64_t number)
{
    ig_code_number(&w->c, number, UINT64_MAX);
}

static void add_piece(writer *w, const void *data, size_t size)
{
    ig_bytes *pieces = ig_arena_grow(w->c.arena, w->pieces, w->piece_count, sizeof *pieces);
    if (!pieces) {
        w->c.status = INGOT_OUT_OF_MEMORY;
        return;
    }
    w->pieces = pieces;
    pieces[w->piece_count++] = (ig_bytes){data, size};
}

static size_t padding_after(size_t size)
{
    return (size_t)ig_round_up((int64_t)size, IG_BLOB_ALIGNMENT) - size;
}

/* The data's offset among the constants plus 1, or 0 if it is left out. */
static size_t place_constant(writer *w, const ig_node *node)
{
    static const char zeroes[IG_BLOB_ALIGNMENT];
    size_t bytes = 0;
    ig_static_bytes(w->graph->dims, &node->outputs[0]->type, &bytes);
    if (!w->with_constants || !node->constant.data) return 0;
    if (bytes == 0) return 1;
    size_t *offset = ig_pointer_map_at(&w->offsets, node->constant.data, bytes);
    if (!offset) {
        w->c.status = INGOT_OUT_OF_MEMORY;
        return 0;
    }
    if (*offset) return *offset;
    size_t padding = padding_after(w->constant_bytes);
    if (padding) add_piece(w, zeroes, padding);
    add_piece(w, node->constant.data, bytes);
    *offset = w->constant_bytes + padding + 1;
    w->constant_bytes += padding + bytes;
    return *offset;
}

static void put_uses(writer *w, ig_value *const *values, int count)
{
    put(w, count);
    for (int i = 0; i < count; i++) put(w, w->numbers[values[i]->id]);
}

static void put_definitions(writer *w, ig_value *const *values, int count)
{
    put(w, count);
    for (int i = 0; i < count; i++) {
        ig_value copy = *values[i];
        w->numbers[copy.id] = ++w->defined;
        ig_code_type(&w->c, &copy.type);
        if (w->graph->buffer_count) ig_code_place(&w->c, &copy.place, copy.type.rank);
    }
}

static void put_nodes(writer *w, const ig_region *region);

static void put_node(writer *w, const ig_node *node)
{
    ig_code_enum(&w->c, (int)node->op, &ig_op_names);
    int regions = node->regions[1] ? 2 : node->regions[0] ? 1 : 0;
    put(w, regions);
    for (int k = 0; k < regions; k++) {
        const ig_region *region = node->regions[k];
        put(w, region->entered);
        put_definitions(w, region->arguments, region->argument_count);
        put_nodes(w, region);
        put_uses(w, region->results, region->result_count);
    }
    put_uses(w, node->inputs, node->input_count);
    ig_node copy = *node;
    ig_code_attributes(&w->c, &copy);
    put_definitions(w, node->outputs, node->output_count);
    if (node->op == IG_OP_CONST) put(w, place_constant(w, node));
    if (node->op != IG_OP_DIMS && node->op != IG_OP_SIZES) return;
    size_t count = ig_static_count(w->graph->dims, &node->outputs[0]->type);
    put(w, count);
    for (size_t i = 0; i < count; i++) put(w, node->contents[i]);
}

static void put_nodes(writer *w, const ig_region *region)
{
    put(w, region->node_count);
    for (int i = 0; i < region->node_count; i++) put_node(w, region->nodes[i]);
}

/* Without 0 and 1, which every pool starts with. */
static void put_pool(writer *w, const ig_dims *pool)
{
    put(w, pool->count - 2);
    for (ig_dim dim = 2; dim < pool->count; dim++) {
        ig_dim_entry entry = pool->entries[dim];
        ig_code_formula(&w->c, &entry.formula);
        if (entry.formula.kind != IG_DIM_SYMBOL) continue;
        ig_code_text(&w->c, pool->symbols[entry.formula.value].name);
        ig_code_signed(&w->c, entry.low);
        ig_code_signed(&w->c, entry.high);
        put(w, entry.stage != IG_ZERO);
    }
}

static void put_named(writer *w, const ig_named *list, int count)
{
    put(w, count);
    for (int i = 0; i < count; i++) {
        ig_code_text(&w->c, list[i].name);
        put(w, w->numbers[list[i].value->id]);
    }
}

static void put_structure(writer *w)
{
    const ig_graph *graph = w->graph;
    put_pool(w, graph->dims);
    put(w, graph->source_count);
    for (int i = 0; i < graph->source_count; i++) {
        ig_code_text(&w->c, graph->sources[i].name);
        ig_code_text(&w->c, graph->sources[i].op_type);
    }
    put(w, graph->metadata_count);
    for (int i = 0; i < graph->metadata_count; i++) {
        ig_code_text(&w->c, graph->metadata[i].key);
        ig_code_text(&w->c, graph->metadata[i].value);
    }
    put(w, graph->guard_count);
    for (int i = 0; i < graph->guard_count; i++) {
        ig_guard copy = graph->guards[i];
        ig_code_guard(&w->c, &copy);
    }
    put(w, graph->buffer_count);
    for (int i = 0; i < graph->buffer_count; i++) {
        ig_buffer copy = graph->buffers[i];
        ig_code_buffer(&w->c, &copy);
    }
    put_nodes(w, &graph->body);
    put_named(w, graph->inputs, graph->input_count);
    put_named(w, graph->outputs, graph->output_count);
    put_named(w, graph->names, graph->name_count);
}

/* The first piece: the header, the structure and its padding. */
static void finish(writer *w, const ig_text *structure)
{
    size_t size = IG_GRAPH_HEADER_BYTES + structure->size;
    size += padding_after(size);
    if (structure->failed) w->c.status = INGOT_OUT_OF_MEMORY;
    uint8_t *bytes = ig_codec_alloc(&w->c, size, 1);
    if (!bytes) return;
    for (int i = 0; i < 4; i++) bytes[i] = IG_GRAPH_MAGIC[i];
    for (int i = 0; i < 4; i++) bytes[4 + i] = (uint8_t)(IG_GRAPH_VERSION >> 8 * i);
    for (int i = 0; i < 8; i++) bytes[8 + i] = (uint8_t)((uint64_t)structure->size >> 8 * i);
    memcpy(bytes + IG_GRAPH_HEADER_BYTES, ig_text_string(structure), structure->size);
    w->pieces[0] = (ig_bytes){bytes, size};
}

ingot_status ig_graph_serialize(const ig_graph *graph, bool with_constants, ig_arena *arena,
                                ig_bytes **pieces, size_t *count, ingot_error *error)
{
    IG_TRY(ig_dims_status(graph->dims, error));
    ig_text structure = {0};
    writer w = {.graph = graph,
                .c = {.out = &structure, .arena = arena, .pool = graph->dims},
                .with_constants = with_constants};
    add_piece(&w, NULL, 0);
    w.numbers = ig_codec_alloc(&w.c, graph->value_count, sizeof *w.numbers);
    if (w.numbers && w.pieces) {
        put_structure(&w);
        finish(&w, &structure);
    }
    ig_text_free(&structure);
    ig_pointer_map_free(&w.offsets);
    if (w.c.status != INGOT_OK) return IG_NO_MEMORY(error);
    *pieces = w.pieces;
    *count = w.piece_count;
    return INGOT_OK;
}
