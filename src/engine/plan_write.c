#include "engine/parallel.h"
#include "engine/plan.h"
#include "engine/plan_format.h"
#include "engine/step.h"
#include "engine/twins.h"
#include "graph/serialize.h"

#include <string.h>

/* A step's packed weights, or a constant that a kernel reads. */
typedef struct {
    ig_extent *extent;
    const ig_step *step;
    const ig_tactic *tactic;
    const void *constant;
} weight;

typedef struct {
    ig_step_record *steps;
    ig_extent *constants;
    ig_bytes *graph_pieces;
    size_t graph_piece_count;
} tables;

typedef struct {
    ig_arena arena;
    ig_device *device;
    const ig_draft *drafts;
    ig_plan_header header;
    ig_variant_record *records;
    tables *tables;
    weight *weights; /* in the order of use */
    size_t weight_count;
    uint64_t image_end;
    uint8_t *image;
    ig_digest *digests; /* of the weights */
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
    size_t count = 0;
    for (size_t v = 0; v < w->header.variant_count; v++) count += w->drafts[v].step_count;
    ig_digest *digests = IG_ARENA_NEW(&w->arena, ig_digest, count);
    ig_extent **extents = IG_ARENA_NEW(&w->arena, ig_extent *, count);
    if (!digests || !extents) return false;
    count = 0;
    for (size_t v = 0; v < w->header.variant_count; v++)
        for (size_t i = 0; i < w->drafts[v].step_count; i++) {
            const ig_blob *code = w->drafts[v].choices[i].code;
            if (!code) continue;
            digests[count] = ig_digest_of(code->data, code->size);
            extents[count] = &w->tables[v].steps[i].code;
            extents[count++]->size = code->size;
        }
    const size_t *first = ig_first_twins(digests, count, &w->arena);
    for (size_t i = 0; first && i < count; i++)
        *extents[i] = first[i] < i ? *extents[first[i]] : claim(end, extents[i]->size);
    return first != NULL;
}

static bool add_weight(writer *w, weight added, uint64_t bytes)
{
    if (bytes == 0 || added.extent->size) return true;
    weight *weights = ig_arena_grow(&w->arena, w->weights, w->weight_count, sizeof *weights);
    if (!weights) return false;
    *added.extent = claim(&w->image_end, bytes);
    weights[w->weight_count++] = added;
    w->weights = weights;
    return true;
}

/* Of the const node whose buffer the value lies in. */
static const void *data_behind(const ig_value *value)
{
    while (value->node->op != IG_OP_CONST) value = value->node->inputs[0];
    return value->node->constant.data;
}

static bool lay_out_weights(writer *w, const ig_step *step, ig_step_record *record,
                            ig_extent *constants)
{
    bool added =
        add_weight(w, (weight){&record->packed, step, &record->tactic, NULL},
                   ig_step_calls(w->device, step)->packed_bytes(w->device, step, &record->tactic));
    for (int input = 0; input < step->node->input_count; input++) {
        int index = ig_step_buffer(step, input);
        if (index < 0 || step->graph->buffers[index].kind != IG_BUFFER_CONST) continue;
        weight constant = {&constants[index], .constant = data_behind(step->node->inputs[input])};
        added &= add_weight(
            w, constant, ig_dim_const_or(step->graph->dims, step->graph->buffers[index].bytes, 0));
    }
    return added;
}

static ingot_status lay_out_variant(writer *w, size_t index, uint64_t *end, ingot_error *error)
{
    const ig_draft *draft = &w->drafts[index];
    tables *t = &w->tables[index];
    t->steps = IG_ARENA_NEW(&w->arena, ig_step_record, draft->step_count);
    t->constants = IG_ARENA_NEW(&w->arena, ig_extent, draft->graph->buffer_count);
    if (!t->steps || !t->constants) return IG_NO_MEMORY(error);
    IG_TRY(ig_graph_serialize(draft->graph, false, &w->arena, &t->graph_pieces,
                              &t->graph_piece_count, error));
    uint64_t graph_bytes = 0;
    for (size_t i = 0; i < t->graph_piece_count; i++) graph_bytes += t->graph_pieces[i].size;
    ig_variant_record *record = &w->records[index];
    record->graph = claim(end, graph_bytes);
    record->steps = claim(end, draft->step_count * sizeof *t->steps);
    record->constants = claim(end, draft->graph->buffer_count * sizeof *t->constants);
    for (size_t i = 0; i < draft->step_count; i++) {
        t->steps[i].tactic = draft->choices[i].tactic;
        if (!lay_out_weights(w, &draft->steps[i], &t->steps[i], t->constants))
            return IG_NO_MEMORY(error);
    }
    return INGOT_OK;
}

static ingot_status lay_out(writer *w, ingot_error *error)
{
    size_t count = w->header.variant_count;
    w->records = IG_ARENA_NEW(&w->arena, ig_variant_record, count);
    w->tables = IG_ARENA_NEW(&w->arena, tables, count);
    if (!w->records || !w->tables) return IG_NO_MEMORY(error);
    uint64_t end = sizeof w->header + count * sizeof *w->records;
    for (size_t i = 0; i < count; i++) IG_TRY(lay_out_variant(w, i, &end, error));
    w->digests = IG_ARENA_NEW(&w->arena, ig_digest, w->weight_count);
    if (!w->digests || !lay_out_code(w, &end)) return IG_NO_MEMORY(error);
    w->header.image = claim(&end, ig_aligned(w->image_end));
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
    put(put(plan, &w->header, sizeof w->header), w->records,
        w->header.variant_count * sizeof *w->records);
    for (size_t v = 0; v < w->header.variant_count; v++) {
        const ig_variant_record *record = &w->records[v];
        const tables *t = &w->tables[v];
        put(plan + record->steps.offset, t->steps, record->steps.size);
        put(plan + record->constants.offset, t->constants, record->constants.size);
        uint8_t *at = plan + record->graph.offset;
        for (size_t i = 0; i < t->graph_piece_count; i++)
            at = put(at, t->graph_pieces[i].data, t->graph_pieces[i].size);
        for (size_t i = 0; i < w->drafts[v].step_count; i++) {
            const ig_blob *code = w->drafts[v].choices[i].code;
            if (code) put(plan + t->steps[i].code.offset, code->data, code->size);
        }
    }
}

static void write_weight(void *user, size_t index)
{
    const writer *w = user;
    const weight *one = &w->weights[index];
    uint8_t *to = w->image + one->extent->offset;
    if (one->step)
        w->device->kernels->pack(w->device, one->step, one->tactic, to);
    else
        put(to, one->constant, one->extent->size);
    w->digests[index] = ig_digest_of(to, one->extent->size);
}

/* Moves to a smaller plan, in which equal weights are there once. */
static ingot_status share_weights(writer *w, ig_range *plan, ingot_error *error)
{
    const size_t *first = ig_first_twins(w->digests, w->weight_count, &w->arena);
    if (!first) return IG_NO_MEMORY(error);
    uint64_t end = 0;
    for (size_t i = 0; i < w->weight_count; i++)
        if (first[i] == i) claim(&end, w->weights[i].extent->size);
    /* Both plans are in memory for a moment, which a few equal biases are not worth. */
    if (end >= w->image_end - w->image_end / 64) return INGOT_OK;
    w->header.image.size = ig_aligned(end);
    ig_range smaller = ig_range_create(w->header.image.offset + w->header.image.size);
    if (!smaller.blob) return IG_NO_MEMORY(error);
    end = 0;
    for (size_t i = 0; i < w->weight_count; i++) {
        ig_extent *extent = w->weights[i].extent;
        const uint8_t *from = w->image + extent->offset;
        *extent = first[i] < i ? *w->weights[first[i]].extent : claim(&end, extent->size);
        if (first[i] == i)
            put(ig_range_data(smaller) + w->header.image.offset + extent->offset, from,
                extent->size);
    }
    ig_blob_release(plan->blob);
    *plan = smaller;
    return INGOT_OK;
}

static ingot_status write_plan(writer *w, const ingot_options *options, ig_range *plan,
                               ingot_error *error)
{
    IG_TRY(lay_out(w, error));
    *plan = ig_range_create(w->header.image.offset + w->header.image.size);
    if (!plan->blob) return IG_NO_MEMORY(error);
    w->image = ig_range_data(*plan) + w->header.image.offset;
    IG_TRY(ig_parallel_for(w->weight_count, write_weight, w, options, "packing weights", error));
    IG_TRY(share_weights(w, plan, error));
    write_structure(w, ig_range_data(*plan));
    return INGOT_OK;
}

ingot_status ig_plan_write(const ig_draft *drafts, size_t count, ig_device *device,
                           const ingot_options *options, ig_range *out, ingot_error *error)
{
    writer w = {.device = device, .drafts = drafts, .header.variant_count = count};
    ig_range plan = {0};
    ingot_status status = write_plan(&w, options, &plan, error);
    ig_arena_free(&w.arena);
    if (status == INGOT_OK)
        *out = plan;
    else
        ig_blob_release(plan.blob);
    return status;
}
