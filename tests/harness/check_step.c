/* A step's buffers lie in one image, between guards. All but the inputs' own elements starts as
 * poison, which is NaN in every float type, so reading it shows as much as writing it does. */
#include "harness/harness.h"

#include "engine/range.h"
#include "engine/step.h"
#include "graph/evaluate.h"
#include "harness/compare.h"

#include <string.h>

enum { GUARD_BYTES = 4096, GPU_ALIGNMENT = 16, POISON = 0xFF, OTHER_POISON = 0x5A };

typedef struct {
    ig_arena arena;
    ig_device *device;
    step_trials *trials;
    const ig_step *step;
    const variant *variant;
    size_t *starts; /* in the image, for each buffer; 0 for those that the step does not use */
    size_t size;    /* up to where the workspace starts */
    uint8_t *pristine, *reference;
    expectation *wanted; /* for each result */
} fixture;

static size_t buffer_bytes(const fixture *f, int buffer)
{
    return f->variant->dim_values[f->variant->placed->buffers[buffer].bytes];
}

static void lay_out(fixture *f)
{
    const ig_graph *graph = f->variant->placed;
    f->starts = KIT_NEW(&f->arena, size_t, graph->buffer_count);
    f->size = GUARD_BYTES;
    for (int i = 0; i < ig_step_value_count(f->step); i++) {
        int buffer = ig_step_buffer(f->step, i);
        if (buffer < 0 || f->starts[buffer]) continue;
        /* The caller's memory is aligned no better than it must be. */
        ig_buffer_kind kind = graph->buffers[buffer].kind;
        if (kind == IG_BUFFER_INPUT || kind == IG_BUFFER_OUTPUT)
            f->size += f->device->kind == INGOT_DEVICE_CPU
                           ? ingot_dtype_size(ig_step_value(f->step, i)->type.dtype)
                           : GPU_ALIGNMENT;
        f->starts[buffer] = f->size;
        f->size = ig_aligned(f->size + buffer_bytes(f, buffer)) + GUARD_BYTES;
    }
}

static ig_tensor *tensors_in(const fixture *f, uint8_t *image, ig_arena *arena)
{
    int buffer_count = f->variant->placed->buffer_count;
    void **buffers = KIT_NEW(arena, void *, buffer_count);
    for (int i = 0; i < buffer_count; i++) buffers[i] = image + f->starts[i];
    ig_tensor *tensors = KIT_NEW(arena, ig_tensor, ig_step_value_count(f->step));
    ig_step_tensors(f->step, f->variant->dim_values, buffers, tensors);
    return tensors;
}

static ig_tensor constant_tensor(const fixture *f, int input)
{
    const ig_value *value = f->step->node->inputs[input];
    void *data = (void *)f->variant->constants[value->place.buffer];
    return ig_tensor_placed(value, f->variant->dim_values, data);
}

/* Up to 255, which every float type holds. */
static void make_whole(fixture *f, const ig_tensor *tensor)
{
    const int64_t *offsets = kit_offsets(tensor, &f->arena);
    for (int64_t at = 0, count = ig_tensor_count(tensor); at < count; at++) {
        double real = ig_get_real(tensor->data, tensor->dtype, offsets[at]);
        ig_set_real(tensor->data, tensor->dtype, offsets[at], (int)(255 * real));
    }
}

static void fill_inputs(fixture *f)
{
    f->pristine = memset(KIT_NEW(&f->arena, uint8_t, f->size), POISON, f->size);
    const ig_tensor *tensors = tensors_in(f, f->pristine, &f->arena);
    uint64_t seed = 3;
    for (int i = 0; i < f->step->node->input_count; i++) {
        if (ig_step_buffer(f->step, i) < 0) continue;
        ig_tensor constant = constant_tensor(f, i);
        if (!constant.data) {
            kit_fill(&tensors[i], &seed);
            if (f->variant->test->flags & EXACT && f->step->node->op == IG_OP_CONV)
                make_whole(f, &tensors[i]);
            continue;
        }
        const int64_t *offsets = kit_offsets(&constant, &f->arena);
        int64_t size = (int64_t)ingot_dtype_size(constant.dtype);
        for (int64_t at = 0, count = ig_tensor_count(&constant); at < count; at++)
            memcpy((char *)tensors[i].data + offsets[at] * size,
                   (char *)constant.data + offsets[at] * size, size);
    }
}

static ingot_status evaluate(fixture *f, ingot_error *error)
{
    const ig_node *node = f->step->node;
    f->reference = kit_need(ig_arena_copy(&f->arena, f->pristine, f->size, 1));
    ig_tensor *tensors = tensors_in(f, f->reference, &f->arena);
    for (int i = 0; i < node->input_count; i++)
        if (ig_step_buffer(f->step, i) < 0) tensors[i] = constant_tensor(f, i);
    const ig_tensor *results = tensors + node->input_count;
    IG_TRY(ig_evaluate_node(node, f->variant->dim_values, tensors, results, error));
    bool sums = node->op == IG_OP_CONV || node->op == IG_OP_MATMUL || node->op == IG_OP_REDUCE ||
                node->op == IG_OP_ATTENTION;
    f->wanted = KIT_NEW(&f->arena, expectation, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        f->wanted[i] = expect(&results[i], sums, &f->arena);
    return INGOT_OK;
}

static uint8_t *result_in(const fixture *f, uint8_t *image, int result)
{
    return image + ((const uint8_t *)f->wanted[result].tensor.data - f->reference);
}

/* Sets the results' own elements to the byte, or without one copies them from the other image. */
static void overwrite_results(const fixture *f, uint8_t *image, uint8_t *source, int byte)
{
    for (int result = 0; result < f->step->node->output_count; result++) {
        const expectation *wanted = &f->wanted[result];
        int64_t size = (int64_t)ingot_dtype_size(wanted->tensor.dtype);
        uint8_t *first = result_in(f, image, result);
        for (int64_t i = 0; i < wanted->count; i++) {
            uint8_t *element = first + wanted->offsets[i] * size;
            for (int64_t at = 0; at < size; at++)
                element[at] = source ? source[element - image + at] : (uint8_t)byte;
        }
    }
}

static void explain_stray_write(const fixture *f, size_t at, ig_text *problem)
{
    int nearest = -1;
    for (int i = 0; i < ig_step_value_count(f->step); i++) {
        int buffer = ig_step_buffer(f->step, i);
        if (buffer >= 0 && at + GUARD_BYTES / 2 >= f->starts[buffer] &&
            at < f->starts[buffer] + buffer_bytes(f, buffer) + GUARD_BYTES / 2)
            nearest = buffer;
    }
    ig_text_printf(problem, "it wrote outside its results, at byte ");
    if (nearest < 0)
        ig_text_printf(problem, "%td of the workspace", (ptrdiff_t)(at - f->size));
    else
        ig_text_printf(problem, "%td of buffer %d, which has %zu",
                       (ptrdiff_t)(at - f->starts[nearest]), nearest, buffer_bytes(f, nearest));
}

static void judge(const fixture *f, const trial *t, const trial_memory *memory, ig_text *problem)
{
    uint8_t *first = memory->images[0], *second = memory->images[1];
    for (int result = 0; result < f->step->node->output_count; result++) {
        if (matches(&f->wanted[result], result_in(f, first, result),
                    tolerance_of(t->info.precision), problem))
            continue;
        if (result > 0) ig_text_printf(problem, " in result %d", result);
        return;
    }
    bool repeatable = memcmp(first, second, f->size) == 0;
    overwrite_results(f, first, f->pristine, 0);
    size_t at = memcmp(first, f->pristine, f->size) == 0 ? f->size : 0;
    while (at < f->size && first[at] == f->pristine[at]) at++;
    if (at == f->size) at = memory->image_bytes - GUARD_BYTES;
    while (at >= f->size && at < memory->image_bytes && first[at] == POISON) at++;
    if (at < memory->image_bytes)
        explain_stray_write(f, at, problem);
    else if (!repeatable)
        ig_text_printf(problem, "a second run gave other bits");
}

static ingot_status load(const fixture *f, trial *t, ingot_error *error)
{
    ig_device *device = f->device;
    ig_bytes code = {0};
    if (t->code) code = (ig_bytes){t->code->data, t->code->size};
    IG_TRY(device->calls->enter(device, error));
    ig_kernel *kernel;
    ingot_status status = device->kernels->load(device, f->step, &t->tactic, code, &kernel, error);
    device->calls->leave(device);
    if (status == INGOT_OK) t->kernel = kernel;
    return status;
}

/* The second run starts from other results and another workspace than the first. */
static trial_memory make_memory(const fixture *f, const trial *t, ig_arena *arena)
{
    size_t workspace = f->device->kernels->workspace_bytes(t->kernel, f->variant->dim_values);
    trial_memory memory = {.image_bytes = f->size + workspace + GUARD_BYTES};
    for (size_t run = 0; run < IG_COUNT(memory.images); run++) {
        uint8_t *image = memory.images[run] = KIT_NEW(arena, uint8_t, memory.image_bytes);
        memcpy(image, f->pristine, f->size);
        memset(image + f->size, run ? OTHER_POISON : POISON, workspace + GUARD_BYTES);
    }
    overwrite_results(f, memory.images[1], NULL, OTHER_POISON);
    memory.tensors = tensors_in(f, memory.images[0], arena);
    memory.workspace = memory.images[0] + f->size;
    return memory;
}

/* Keeps the weights of the last tactic if it claims to pack alike, which tests that claim. */
static void pack(const fixture *f, const trial *t, uint64_t *packing_id, ig_blob **packed)
{
    const ig_kernel_calls *kernels = f->device->kernels;
    if (*packed && t->info.packing_id && t->info.packing_id == *packing_id) return;
    ig_blob_release(*packed);
    *packed = kit_need(ig_blob_create(kernels->packed_bytes(f->device, f->step, &t->tactic)));
    if ((*packed)->size) kernels->pack(f->device, f->step, &t->tactic, (*packed)->data);
    *packing_id = t->info.packing_id;
}

static void check_trial(const fixture *f, trial *t, const ig_blob *packed)
{
    ig_arena arena = {0};
    ig_text problem = {0};
    ingot_error error;
    ingot_status status = load(f, t, &error);
    if (status == INGOT_OK) {
        trial_memory memory = make_memory(f, t, &arena);
        memory.packed = (ig_bytes){packed->data, packed->size};
        status = run_trial(f->device, f->trials, t, &memory, &error);
        if (status == INGOT_OK) judge(f, t, &memory, &problem);
    }
    if (status == INGOT_OK && problem.size == 0)
        report_pass();
    else if (status != INGOT_CANCELLED)
        report_failure(f->variant, f->trials, t, status == INGOT_OK ? problem.data : error.message);
    ig_text_free(&problem);
    ig_arena_free(&arena);
}

void check_step(step_trials *step, ig_device *device)
{
    fixture f = {.device = device, .trials = step, .step = step->step, .variant = step->variant};
    if (device_is_lost() || ig_step_is_empty(f.step, f.variant->dim_values)) return;
    lay_out(&f);
    fill_inputs(&f);
    ingot_error error;
    bool evaluated = evaluate(&f, &error) == INGOT_OK;
    if (!evaluated) report_failure(f.variant, step, NULL, error.message);
    ig_blob *packed = NULL;
    uint64_t packing_id = 0;
    for (trial *t = step->trials; evaluated && t < step->trials + step->count; t++) {
        if (t->dropped || device_is_lost()) continue;
        pack(&f, t, &packing_id, &packed);
        check_trial(&f, t, packed);
    }
    ig_blob_release(packed);
    ig_arena_free(&f.arena);
}
