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

static const ig_step_record *records_of(const ig_plan *plan)
{
    return (const ig_step_record *)(header_of(plan) + 1);
}

static ingot_status read_graph(ig_plan *plan, ingot_precision precision, ingot_error *error)
{
    const ig_plan_header *header = header_of(plan);
    ig_range bytes = plan->bytes;
    if (bytes.size < sizeof *header || !lies_within(header->graph, bytes.size) ||
        !lies_within(header->image, bytes.size))
        return MALFORMED(error);
    IG_TRY(ig_graph_deserialize(bytes.blob, bytes.offset + header->graph.offset, header->graph.size,
                                &plan->graph, error));
    size_t step_count, buffer_count = plan->graph->buffer_count;
    plan->steps = ig_list_steps(plan->graph, precision, &plan->arena, &step_count);
    plan->loaded = IG_ARENA_NEW(&plan->arena, ig_loaded_step, step_count);
    plan->constants = IG_ARENA_NEW(&plan->arena, void *, buffer_count);
    if (!plan->steps || !plan->loaded || !plan->constants) return IG_NO_MEMORY(error);
    plan->step_count = step_count;
    size_t tables =
        sizeof *header + step_count * sizeof(ig_step_record) + buffer_count * sizeof(ig_extent);
    if (header->step_count != step_count || header->buffer_count != buffer_count ||
        tables > bytes.size || (step_count > 0 && buffer_count == 0))
        return MALFORMED(error);
    return INGOT_OK;
}

static ingot_status load_kernels(ig_plan *plan, ingot_error *error)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        const ig_step_record *record = &records_of(plan)[i];
        if (!lies_within(record->code, plan->bytes.size)) return MALFORMED(error);
        ig_bytes code = {0};
        if (record->code.size)
            code = (ig_bytes){ig_range_data(plan->bytes) + record->code.offset, record->code.size};
        ig_kernel *kernel;
        ingot_status status = plan->device->kernels->load(plan->device, &plan->steps[i],
                                                          &record->tactic, code, &kernel, error);
        if (status != INGOT_OK) {
            ig_blame_step(&plan->steps[i], error);
            return status;
        }
        plan->loaded[i] = (ig_loaded_step){.tactic = record->tactic, .kernel = kernel};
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

static ingot_status load_weights(ig_plan *plan, ingot_error *error)
{
    ig_extent extent = header_of(plan)->image;
    ig_range image = {plan->bytes.blob, plan->bytes.offset + extent.offset, extent.size};
    uint8_t *weights = ig_range_data(image);
    if (plan->device->kind != INGOT_DEVICE_CPU) {
        IG_TRY(upload(plan, image, error));
        weights = plan->uploaded.data;
    }
    plan->weight_bytes = image.size;
    const ig_step_record *records = records_of(plan);
    for (size_t i = 0; i < plan->step_count; i++) {
        if (!lies_within(records[i].packed, image.size)) return MALFORMED(error);
        if (records[i].packed.size) plan->loaded[i].packed = weights + records[i].packed.offset;
    }
    const ig_extent *constants = (const ig_extent *)(records + plan->step_count);
    for (int i = 0; i < plan->graph->buffer_count; i++) {
        if (!lies_within(constants[i], image.size)) return MALFORMED(error);
        if (constants[i].size) plan->constants[i] = weights + constants[i].offset;
    }
    return INGOT_OK;
}

static ingot_status load(ig_plan *plan, ingot_precision precision, ingot_error *error)
{
    IG_TRY(read_graph(plan, precision, error));
    IG_TRY(plan->device->calls->enter(plan->device, error));
    ingot_status status = load_kernels(plan, error);
    if (status == INGOT_OK) status = load_weights(plan, error);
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
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->loaded[i].kernel) device->kernels->unload(device, plan->loaded[i].kernel);
    ig_area_free(device, &plan->uploaded);
    if (entered) device->calls->leave(device);
    if (plan->graph) ig_graph_release(plan->graph);
    ig_blob_release(plan->bytes.blob);
    ig_arena_free(&plan->arena);
    free(plan);
}
