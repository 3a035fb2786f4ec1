/* Reading a graph from bytes that may be anything; codec.h has the format. */
#include "base/sizes.h"
#include "graph/building.h"
#include "graph/codec.h"
#include "graph/control.h"
#include "graph/serialize.h"
#include "graph/verify.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    ig_codec c;
    ig_builder b;
    ig_blob *blob;
    ig_bytes constants;
    ig_value **values; /* by number, less 1 */
    int value_count;
} reader;

/* Values about to be defined. */
typedef struct {
    int count;
    ig_type *types;
    ig_place *places;
} definitions;

static bool ok(const reader *r)
{
    return r->c.status == INGOT_OK && ig_builder_ok(&r->b);
}

static ig_value *read_use(reader *r)
{
    uint64_t number = ig_code_number(&r->c, 0, r->value_count);
    if (number > 0) return r->values[number - 1];
    ig_codec_fail(&r->c, "a value is used before it is defined");
    return &r->b.placeholder;
}

static ig_value **read_uses(reader *r, int *count)
{
    *count = ig_code_count(&r->c, 0);
    ig_value **values = ig_codec_alloc(&r->c, *count, sizeof *values);
    for (int i = 0; values && i < *count; i++) values[i] = read_use(r);
    return values;
}

static definitions read_definitions(reader *r)
{
    definitions d = {.count = ig_code_count(&r->c, 0)};
    d.types = ig_codec_alloc(&r->c, d.count, sizeof *d.types);
    d.places = ig_codec_alloc(&r->c, d.count, sizeof *d.places);
    if (!d.types || !d.places) return (definitions){0};
    for (int i = 0; i < d.count && ok(r); i++) {
        ig_code_type(&r->c, &d.types[i]);
        if (r->b.graph->buffer_count) ig_code_place(&r->c, &d.places[i], d.types[i].rank);
    }
    return d;
}

static void define(reader *r, ig_value *value, const ig_place *place)
{
    value->place = *place;
    IG_APPEND(&r->b, r->values, r->value_count, value);
}

static void read_constant(reader *r, ig_node *node, const ig_type *type)
{
    size_t offset = ig_code_number(&r->c, 0, r->constants.size + 1), bytes;
    if (offset-- == 0) return;
    if (!ig_static_bytes(r->b.dims, type, &bytes) || bytes > r->constants.size - offset)
        ig_codec_fail(&r->c, "a constant reaches past the end");
    node->constant = (ig_const){r->blob, (const uint8_t *)r->constants.data + offset};
}

static void read_contents(reader *r, ig_node *node, const ig_type *type)
{
    size_t count = (size_t)ig_code_count(&r->c, 0);
    if (count != ig_static_count(r->b.dims, type))
        ig_codec_fail(&r->c, "a list of sizes has the wrong length");
    ig_dim *contents = ig_codec_alloc(&r->c, count, sizeof *contents);
    if (contents) ig_code_dims(&r->c, contents, count);
    node->contents = contents;
}

static void read_nodes(reader *r);

/* The builder limits the nesting, and with it this recursion. */
static ig_region *read_region(reader *r)
{
    ig_region *region = ig_open_region(&r->b, ig_code_dim(&r->c, IG_ZERO));
    definitions arguments = read_definitions(r);
    for (int i = 0; i < arguments.count && ok(r); i++)
        define(r, ig_region_argument(&r->b, &arguments.types[i]), &arguments.places[i]);
    read_nodes(r);
    int count;
    ig_value **results = read_uses(r, &count);
    if (ok(r)) ig_end_region(&r->b, results, count);
    return region;
}

static void read_node(reader *r)
{
    ig_node node;
    memset(&node, 0, sizeof node); /* the whole union */
    node.op = (ig_op)ig_code_enum(&r->c, 0, &ig_op_names);
    for (uint64_t k = 0, regions = ig_code_number(&r->c, 0, 2); k < regions; k++)
        node.regions[k] = read_region(r);
    node.inputs = read_uses(r, &node.input_count);
    ig_code_attributes(&r->c, &node);
    definitions results = read_definitions(r);
    node.output_count = results.count;
    if (node.op == IG_OP_CONST || node.op == IG_OP_DIMS || node.op == IG_OP_SIZES) {
        if (results.count != 1)
            ig_codec_fail(&r->c, "a constant has the wrong number of results");
        else if (node.op == IG_OP_CONST)
            read_constant(r, &node, results.types);
        else
            read_contents(r, &node, results.types);
    }
    if (!ok(r)) return;
    r->b.origin = node.origin;
    const ig_value *first = ig_emit(&r->b, &node, results.types);
    for (int i = 0; i < results.count && ok(r); i++)
        define(r, first->node->outputs[i], &results.places[i]);
}

static void read_nodes(reader *r)
{
    for (int left = ig_code_count(&r->c, 0); left > 0 && ok(r); left--) read_node(r);
}

static ig_dim read_symbol(reader *r)
{
    const char *name = ig_code_text(&r->c, NULL);
    int64_t low = ig_code_signed(&r->c, 0), high = ig_code_signed(&r->c, 0);
    bool is_local = ig_code_number(&r->c, 0, 1);
    return (is_local ? ig_dim_local_symbol : ig_dim_symbol)(r->b.dims, name, low, high);
}

static void read_pool(reader *r)
{
    for (int left = ig_code_count(&r->c, 0); left > 0 && ok(r); left--) {
        size_t expected = ig_dims_count(r->b.dims);
        ig_dim_formula formula = {0};
        ig_code_formula(&r->c, &formula);
        ig_dim dim =
            formula.kind == IG_DIM_SYMBOL ? read_symbol(r) : ig_dims_intern(r->b.dims, formula);
        if (dim != expected && ok(r)) ig_codec_fail(&r->c, "a dimension is listed twice");
    }
}

static void read_named(reader *r, void (*add)(ig_builder *, const char *, ig_value *))
{
    for (int left = ig_code_count(&r->c, 0); left > 0 && ok(r); left--) {
        const char *name = ig_code_text(&r->c, NULL);
        add(&r->b, name, read_use(r));
    }
}

static void read_pairs(reader *r, void (*add)(ig_builder *, const char *, const char *))
{
    for (int left = ig_code_count(&r->c, 0); left > 0 && ok(r); left--) {
        const char *first = ig_code_text(&r->c, NULL);
        add(&r->b, first, ig_code_text(&r->c, NULL));
    }
}

static void read_structure(reader *r)
{
    ig_graph *graph = r->b.graph;
    read_pool(r);
    read_pairs(r, ig_begin_source);
    read_pairs(r, ig_add_metadata);
    for (int left = ig_code_count(&r->c, 0); left > 0 && ok(r); left--) {
        ig_guard guard = {0};
        ig_code_guard(&r->c, &guard);
        ig_append_guard(&r->b, &guard);
    }
    for (int left = ig_code_count(&r->c, 0); left > 0 && ok(r); left--) {
        ig_buffer buffer = {0};
        ig_code_buffer(&r->c, &buffer);
        IG_APPEND(&r->b, graph->buffers, graph->buffer_count, buffer);
    }
    read_nodes(r);
    read_named(r, ig_name_input);
    read_named(r, ig_add_output);
    read_named(r, ig_add_name);
    if (r->c.at != r->c.end && ok(r)) ig_codec_fail(&r->c, "it goes on after its end");
}

static uint64_t little_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    while (count-- > 0) value = value << 8 | bytes[count];
    return value;
}

static ingot_status read_graph(reader *r, const uint8_t *bytes, size_t size, ingot_error *error)
{
    if (size < IG_GRAPH_HEADER_BYTES || memcmp(bytes, IG_GRAPH_MAGIC, 4) != 0)
        return IG_FAIL(error, INGOT_INVALID_FILE, "it does not start as a graph does");
    uint64_t version = little_endian(bytes + 4, 4), structure = little_endian(bytes + 8, 8);
    if (version != IG_GRAPH_VERSION)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "it is in format %" PRIu64 ", and this version of Ingot reads format %d",
                       version, IG_GRAPH_VERSION);
    size_t constants =
        structure > size
            ? SIZE_MAX
            : (size_t)ig_round_up(IG_GRAPH_HEADER_BYTES + (int64_t)structure, IG_BLOB_ALIGNMENT);
    if (constants > size) return IG_FAIL(error, INGOT_INVALID_FILE, "it is cut short");
    r->c.at = bytes + IG_GRAPH_HEADER_BYTES;
    r->c.end = r->c.at + structure;
    r->constants = (ig_bytes){bytes + constants, size - constants};
    read_structure(r);
    IG_TRY(ig_builder_status(&r->b, error));
    if (r->c.status == INGOT_OUT_OF_MEMORY) return IG_NO_MEMORY(error);
    if (r->c.status != INGOT_OK) return IG_FAIL(error, INGOT_INVALID_FILE, "%s", r->c.problem);
    return ig_verify(r->b.graph, error);
}

ingot_status ig_graph_deserialize(ig_blob *blob, size_t offset, size_t size, ig_graph **out,
                                  ingot_error *error)
{
    ig_graph *graph = ig_graph_create(NULL);
    if (!graph) return IG_NO_MEMORY(error);
    graph->is_stored = true;
    ig_arena scratch = {0};
    reader r = {.c = {.arena = &scratch, .pool = graph->dims}, .blob = blob};
    ig_builder_init(&r.b, graph);
    ingot_status status = offset > blob->size || size > blob->size - offset
                              ? IG_FAIL(error, INGOT_INVALID_FILE, "it is cut short")
                              : read_graph(&r, blob->data + offset, size, error);
    ig_arena_free(&scratch);
    if (status == INGOT_OK) {
        *out = graph;
        return INGOT_OK;
    }
    ig_graph_release(graph);
    if (status == INGOT_OUT_OF_MEMORY) return status;
    ig_error_prefix(error, "cannot read the stored graph");
    if (error) error->status = INGOT_INVALID_FILE;
    return INGOT_INVALID_FILE;
}
