#include "engine/plan.h"
#include "engine/plan_format.h"
#include "engine/step.h"
#include "graph/serialize.h"

#include <stdlib.h>

enum { UPLOAD_SLICE_BYTES = 16 << 20 };

#define MALFORMED(error) IG_FAIL(error, INGOT_INVALID_FILE, "the plan is malformed")

static bool lies_within(ig_extent extent, uint64_t size)
{
    return extent.offset % IG_DEVICE_ALIGNMENT == 0 && extent.offset <= size &&
           extent.size <= size - extent.offset;
}

static const ig_plan_header *header_of(const ig_plan *plan)
{
    return (const ig_plan_header *)ig_range_data(plan->bytes);
}

static const ig_variant_record *record_of(const ig_plan *plan, const ig_variant *variant)
{
    return (const ig_variant_record *)(header_of(plan) + 1) + (variant - plan->variants);
}

static const void *table_at(const ig_plan *plan, ig_extent extent)
{
    return ig_range_data(plan->bytes) + extent.offset;
}

static bool same_ports(const ig_named *a, const ig_named *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i].value->type.dtype != b[i].value->type.dtype ||
            a[i].value->type.rank != b[i].value->type.rank)
            return false;
    return true;
}

static bool same_interface(const ig_graph *a, const ig_graph *b)
{
    return a->input_count == b->input_count && a->output_count == b->output_count &&
           same_ports(a->inputs, b->inputs, a->input_count) &&
           same_ports(a->outputs, b->outputs, a->output_count);
}

static ingot_status read_variant(ig_plan *plan, ig_variant *variant, ingot_precision precision,
                                 ingot_error *error)
{
    const ig_variant_record *record = record_of(plan, variant);
    ig_range bytes = plan->bytes;
    if (!lies_within(record->graph, bytes.size) || !lies_within(record->steps, bytes.size) ||
        !lies_within(record->constants, bytes.size))
        return MALFORMED(error);
    IG_TRY(ig_graph_deserialize(bytes.blob, bytes.offset + record->graph.offset, record->graph.size,
                                &variant->graph, error));
    size_t step_count, buffer_count = variant->graph->buffer_count;
    variant->steps = ig_list_steps(variant->graph, precision, &plan->arena, &step_count);
    variant->loaded = IG_ARENA_NEW(&plan->arena, ig_loaded_step, step_count);
    variant->constants = IG_ARENA_NEW(&plan->arena, void *, buffer_count);
    if (!variant->steps || !variant->loaded || !variant->constants) return IG_NO_MEMORY(error);
    variant->step_count = step_count;
    if (record->steps.size != step_count * sizeof(ig_step_record) ||
        record->constants.size != buffer_count * sizeof(ig_extent) || buffer_count == 0 ||
        !same_interface(variant->graph, plan->variants[0].graph))
        return MALFORMED(error);
    return ig_make_schedule(variant->graph, variant->steps, &plan->arena, &variant->schedule,
                            error);
}

static ingot_status read_variants(ig_plan *plan, ingot_precision precision, ingot_error *error)
{
    const ig_plan_header *header = header_of(plan);
    size_t size = plan->bytes.size;
    if (size < sizeof *header || !lies_within(header->image, size) || header->variant_count == 0 ||
        header->variant_count > (size - sizeof *header) / sizeof(ig_variant_record))
        return MALFORMED(error);
    plan->variants = IG_ARENA_NEW(&plan->arena, ig_variant, header->variant_count);
    if (!plan->variants) return IG_NO_MEMORY(error);
    plan->variant_count = header->variant_count;
    for (size_t i = 0; i < plan->variant_count; i++)
        IG_TRY(read_variant(plan, &plan->variants[i], precision, error));
    return INGOT_OK;
}

static ingot_status load_kernels(const ig_plan *plan, ig_variant *variant, ingot_error *error)
{
    const ig_step_record *records = table_at(plan, record_of(plan, variant)->steps);
    for (size_t i = 0; i < variant->step_count; i++) {
        const ig_step_record *record = &records[i];
        if (!lies_within(record->code, plan->bytes.size)) return MALFORMED(error);
        ig_bytes code = {0};
        if (record->code.size) code = (ig_bytes){table_at(plan, record->code), record->code.size};
        ig_kernel *kernel;
        ingot_status status =
            ig_step_calls(plan->device, &variant->steps[i])
                ->load(plan->device, &variant->steps[i], &record->tactic, code, &kernel, error);
        if (status != INGOT_OK) {
            ig_blame_step(&variant->steps[i], error);
            return status;
        }
        variant->loaded[i] =
            (ig_loaded_step){.tactic = record->tactic, .code = code, .kernel = kernel};
    }
    return INGOT_OK;
}

/* A slice at a time, so that a mapped image is never all in memory. */
static ingot_status upload(ig_plan *plan, ig_range image, ingot_error *error)
{
    IG_TRY(ig_area_reserve(plan->device, &plan->uploaded, image.size, error));
    for (size_t done = 0; done < image.size; done += UPLOAD_SLICE_BYTES) {
        size_t slice = (size_t)ig_min((int64_t)(image.size - done), UPLOAD_SLICE_BYTES);
        IG_TRY(ig_copy_now(plan->device, plan->uploaded.data + done, ig_range_data(image) + done,
                           slice, IG_TO_DEVICE, error));
        ig_blob_evict(image.blob, image.offset + done, slice);
    }
    return INGOT_OK;
}

static ingot_status find_weights(const ig_plan *plan, ig_variant *variant, uint8_t *weights,
                                 ingot_error *error)
{
    const ig_step_record *records = table_at(plan, record_of(plan, variant)->steps);
    for (size_t i = 0; i < variant->step_count; i++) {
        if (!lies_within(records[i].packed, plan->weight_bytes)) return MALFORMED(error);
        if (records[i].packed.size) variant->loaded[i].packed = weights + records[i].packed.offset;
    }
    const ig_extent *constants = table_at(plan, record_of(plan, variant)->constants);
    for (int i = 0; i < variant->graph->buffer_count; i++) {
        if (!lies_within(constants[i], plan->weight_bytes)) return MALFORMED(error);
        if (constants[i].size) variant->constants[i] = weights + constants[i].offset;
    }
    return INGOT_OK;
}

static ingot_status load_onto_device(ig_plan *plan, ingot_error *error)
{
    for (size_t i = 0; i < plan->variant_count; i++)
        IG_TRY(load_kernels(plan, &plan->variants[i], error));
    ig_extent extent = header_of(plan)->image;
    ig_range image = {plan->bytes.blob, plan->bytes.offset + extent.offset, extent.size};
    uint8_t *weights = ig_range_data(image);
    if (plan->device->kind != INGOT_DEVICE_CPU) {
        IG_TRY(upload(plan, image, error));
        weights = plan->uploaded.data;
    }
    plan->weight_bytes = image.size;
    for (size_t i = 0; i < plan->variant_count; i++)
        IG_TRY(find_weights(plan, &plan->variants[i], weights, error));
    return INGOT_OK;
}

static ingot_status load(ig_plan *plan, ingot_precision precision, ingot_error *error)
{
    IG_TRY(read_variants(plan, precision, error));
    IG_TRY(plan->device->calls->enter(plan->device, error));
    ingot_status status = load_onto_device(plan, error);
    plan->device->calls->leave(plan->device);
    return status;
}

ingot_status ig_plan_load(ig_range bytes, ig_device *device, ingot_precision precision,
                          ig_plan **out, ingot_error *error)
{
    ig_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return IG_NO_MEMORY(error);
    plan->device = device;
    plan->bytes = bytes;
    ig_blob_retain(bytes.blob);
    ingot_status status = load(plan, precision, error);
    if (status == INGOT_OK)
        *out = plan;
    else
        ig_plan_free(plan);
    return status;
}

void ig_plan_free(ig_plan *plan)
{
    if (!plan) return;
    ig_device *device = plan->device;
    bool entered = device->calls->enter(device, NULL) == INGOT_OK;
    for (size_t v = 0; v < plan->variant_count; v++) {
        const ig_variant *variant = &plan->variants[v];
        for (size_t i = 0; i < variant->step_count; i++)
            if (variant->loaded[i].kernel)
                ig_step_calls(device, &variant->steps[i])
                    ->unload(device, variant->loaded[i].kernel);
        ig_graph_release(variant->graph);
    }
    ig_area_free(device, &plan->uploaded);
    if (entered) device->calls->leave(device);
    ig_blob_release(plan->bytes.blob);
    ig_arena_free(&plan->arena);
    free(plan);
}
