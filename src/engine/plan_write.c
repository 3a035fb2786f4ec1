#include "engine/parallel.h"
#include "engine/plan.h"
#include "engine/plan_format.h"
#include "engine/step.h"
#include "engine/twins.h"
#include "graph/serialize.h"

#include <string.h>

typedef struct {
    ig_arena arena;
    ig_device *device;
    const ig_graph *graph;
    const ig_step *steps;
    const ig_choice *choices;
    ig_plan_header header;
    ig_step_record *records;
    ig_extent *constants;
    ig_bytes *graph_pieces;
    size_t graph_piece_count;
    uint8_t *image;
} writer;

/* The next `size` bytes after `*end`, which saturates so that the allocation fails. */
static ig_extent claim(uint64_t *end, uint64_t size)
{
    const uint64_t too_much = UINT64_MAX / 2;
    ig_extent extent = {ig_aligned(*end), size};
    *end = size < too_much && extent.offset + size < too_much ? extent.offset + size : too_much;
    return extent;
}

static bool lay_out_code(writer *w, uint64_t *end)
{
    size_t count = w->header.step_count;
    ig_digest *digests = IG_ARENA_NEW(&w->arena, ig_digest, count);
    if (!digests) return false;
    for (size_t i = 0; i < count; i++) {
        const ig_blob *code = w->choices[i].code;
        if (code) digests[i] = ig_digest_of(code->data, code->size);
    }
    const size_t *first = ig_first_twins(digests, count, &w->arena);
    if (!first) return false;
    for (size_t i = 0; i < count; i++) {
        const ig_blob *code = w->choices[i].code;
        if (code)
            w->records[i].code = first[i] < i ? w->records[first[i]].code : claim(end, code->size);
    }
    return true;
}

/* In the order of use. Returns the size of the image. */
static uint64_t lay_out_weights(writer *w)
{
    uint64_t end = 0;
    for (size_t i = 0; i < w->header.step_count; i++) {
        const ig_step *step = &w->steps[i];
        ig_step_record *record = &w->records[i];
        record->tactic = w->choices[i].tactic;
        size_t packed = w->device->kernels->packed_bytes(w->device, step, &record->tactic);
        if (packed) record->packed = claim(&end, packed);
        for (int input = 0; input < step->node->input_count; input++) {
            int index = ig_step_buffer(step, input);
            if (index < 0 || w->constants[index].size) continue;
            const ig_buffer *buffer = &w->graph->buffers[index];
            if (buffer->kind == IG_BUFFER_CONST)
                w->constants[index] =
                    claim(&end, ig_dim_const_or(w->graph->dims, buffer->bytes, 0));
        }
    }
    return ig_aligned(end);
}

static ingot_status lay_out(writer *w, ingot_error *error)
{
    ig_plan_header *header = &w->header;
    w->records = IG_ARENA_NEW(&w->arena, ig_step_record, header->step_count);
    w->constants = IG_ARENA_NEW(&w->arena, ig_extent, header->buffer_count);
    if (!w->records || !w->constants) return IG_NO_MEMORY(error);
    IG_TRY(ig_graph_serialize(w->graph, false, &w->arena, &w->graph_pieces, &w->graph_piece_count,
                              error));
    uint64_t graph_bytes = 0;
    for (size_t i = 0; i < w->graph_piece_count; i++) graph_bytes += w->graph_pieces[i].size;
    uint64_t end = sizeof *header + header->step_count * sizeof *w->records +
                   header->buffer_count * sizeof *w->constants;
    header->graph = claim(&end, graph_bytes);
    if (!lay_out_code(w, &end)) return IG_NO_MEMORY(error);
    header->image = claim(&end, lay_out_weights(w));
    return INGOT_OK;
}

/* Into zeroed memory. Returns where the next piece goes. */
static uint8_t *put(uint8_t *to, const void *data, size_t size)
{
    if (data) memcpy(to, data, size);
    return to + size;
}

static void write_structure(const writer *w, uint8_t *plan)
{
    const ig_plan_header *header = &w->header;
    uint8_t *at = put(plan, header, sizeof *header);
    at = put(at, w->records, header->step_count * sizeof *w->records);
    put(at, w->constants, header->buffer_count * sizeof *w->constants);
    at = plan + header->graph.offset;
    for (size_t i = 0; i < w->graph_piece_count; i++)
        at = put(at, w->graph_pieces[i].data, w->graph_pieces[i].size);
    for (size_t i = 0; i < header->step_count; i++) {
        const ig_blob *code = w->choices[i].code;
        if (code) put(plan + w->records[i].code.offset, code->data, code->size);
    }
}

static void write_constants(const writer *w)
{
    for (int i = 0; i < w->graph->body.node_count; i++) {
        const ig_node *node = w->graph->body.nodes[i];
        if (node->op != IG_OP_CONST) continue;
        const ig_value *value = node->outputs[0];
        ig_extent extent = w->constants[value->place.buffer];
        if (extent.size == 0) continue;
        size_t bytes = ingot_dtype_size(value->type.dtype);
        for (int axis = 0; axis < value->type.rank; axis++)
            bytes *= ig_dim_const_or(w->graph->dims, value->type.dims[axis], 0);
        put(w->image + extent.offset, node->constant.data, bytes);
    }
}

static void pack_step(void *user, size_t index)
{
    const writer *w = user;
    const ig_step_record *record = &w->records[index];
    if (record->packed.size)
        w->device->kernels->pack(w->device, &w->steps[index], &record->tactic,
                                 w->image + record->packed.offset);
}

static ingot_status write_plan(writer *w, const ingot_options *options, ig_range *plan,
                               ingot_error *error)
{
    IG_TRY(lay_out(w, error));
    *plan = ig_range_create(w->header.image.offset + w->header.image.size);
    if (!plan->blob) return IG_NO_MEMORY(error);
    w->image = ig_range_data(*plan) + w->header.image.offset;
    write_structure(w, ig_range_data(*plan));
    write_constants(w);
    return ig_parallel_for(w->header.step_count, pack_step, w, options, "packing weights", error);
}

ingot_status ig_plan_write(const ig_graph *graph, const ig_step *steps, const ig_choice *choices,
                           size_t count, ig_device *device, const ingot_options *options,
                           ig_range *out, ingot_error *error)
{
    writer w = {
        .device = device,
        .graph = graph,
        .steps = steps,
        .choices = choices,
        .header = {.step_count = count, .buffer_count = graph->buffer_count},
    };
    ig_range plan = {0};
    ingot_status status = write_plan(&w, options, &plan, error);
    ig_arena_free(&w.arena);
    if (status == INGOT_OK)
        *out = plan;
    else
        ig_blob_release(plan.blob);
    return status;
}
