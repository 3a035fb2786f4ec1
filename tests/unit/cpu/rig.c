#include "rig.h"

#include "graph/dump.h"
#include "graph/evaluate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 8, POISON = 0xFF };

void rig_begin(rig *r, uint64_t seed)
{
    *r = (rig){.seed = seed, .random = seed};
    ig_graph *graph = ig_graph_create(NULL);
    assert_non_null(graph);
    ig_builder_init(&r->b, graph);
}

void rig_end(rig *r)
{
    ig_graph_release(r->b.graph);
    ig_arena_free(&r->arena);
}

int64_t rig_between(rig *r, int64_t low, int64_t high)
{
    r->random = r->random * 6364136223846793005u + 1442695040888963407u;
    uint64_t mixed = (r->random ^ r->random >> 29) * 0x9E3779B97F4A7C15u;
    return low + (int64_t)((mixed >> 32) * (uint64_t)(high - low + 1) >> 32);
}

ig_type rig_type(rig *r, ingot_dtype dtype, int rank, const int64_t *sizes)
{
    ig_type type = {.dtype = dtype, .rank = rank};
    for (int i = 0; i < rank; i++) type.dims[i] = ig_dim_const(r->b.dims, sizes[i]);
    return type;
}

ig_value *rig_input(rig *r, ingot_dtype dtype, int rank, const int64_t *sizes)
{
    ig_type type = rig_type(r, dtype, rank, sizes);
    return ig_input(&r->b, "x", &type);
}

static void fill(rig *r, void *data, ingot_dtype dtype, int64_t count, double centre, double scale)
{
    for (int64_t i = 0; i < count; i++) {
        if (ig_dtype_is_float(dtype)) {
            ig_set_real(data, dtype, i, centre + scale * (double)rig_between(r, -999, 999) / 999);
        } else {
            ig_set_integer(data, dtype, i, rig_between(r, -3, 40));
        }
    }
}

ig_value *rig_const(rig *r, ingot_dtype dtype, int rank, const int64_t *sizes, double scale)
{
    ig_type type = rig_type(r, dtype, rank, sizes);
    void *data = NULL;
    ig_value *value = ig_const_new(&r->b, &type, &data);
    int64_t count = 1;
    for (int i = 0; i < rank; i++) count *= sizes[i];
    fill(r, data, dtype, count, 0, scale);
    return value;
}

/* Mostly with `adjacent` innermost, as the passes lay tensors out; sometimes any way at all. */
static void place(rig *r, ig_value *value, int adjacent, bool must_be_adjacent, bool may_repeat)
{
    int rank = value->type.rank, order[INGOT_MAX_RANK] = {adjacent}, count = 1;
    for (int axis = rank - 1; axis >= 0; axis--)
        if (axis != adjacent) order[count++] = axis;
    bool wild = rig_between(r, 0, 2) == 0;
    for (int i = must_be_adjacent; wild && i < rank; i++) {
        int other = (int)rig_between(r, i, rank - 1), axis = order[other];
        order[other] = order[i];
        order[i] = axis;
    }
    int64_t stride = wild && !must_be_adjacent ? RIG_PICK(r, 1, 1, 1, 2) : 1, offset = 0;
    for (int i = 0; i < rank; i++) {
        int64_t size = ig_dim_const_or(r->b.dims, value->type.dims[order[i]], 0);
        int64_t sign = wild && !must_be_adjacent ? RIG_PICK(r, 1, 1, 1, 1, -1) : 1;
        if (size <= 1 || (may_repeat && rig_between(r, 0, 5) == 0)) sign = 0;
        value->place.strides[order[i]] = ig_dim_const(r->b.dims, sign * stride);
        if (sign < 0) offset += (size - 1) * stride;
        if (sign) stride *= size + (wild || i == 0 ? RIG_PICK(r, 0, 0, 0, 3) : 0);
    }
    value->place.offset = ig_dim_const(r->b.dims, offset);
}

static int64_t *dim_values_of(rig *r)
{
    int64_t *values = IG_ARENA_NEW(&r->arena, int64_t, ig_dims_count(r->b.dims));
    assert_non_null(values);
    ig_dims_evaluate(r->b.dims, NULL, values);
    return values;
}

/* From the first element in memory to the last. */
static int64_t span_of(const ig_value *value, const int64_t *dim_values)
{
    ig_tensor tensor = ig_tensor_placed(value, dim_values, NULL);
    int64_t span = 1;
    for (int i = 0; i < tensor.rank; i++) span += (tensor.dims[i] - 1) * llabs(tensor.strides[i]);
    return ig_tensor_count(&tensor) ? span : 0;
}

void rig_lay_out(rig *r, const ig_node *node, ig_tensor *inputs)
{
    ingot_error error;
    if (ig_builder_status(&r->b, &error) != INGOT_OK) fail_msg("%s", error.message);
    bool windowed = node->op == IG_OP_CONV || node->op == IG_OP_POOL || node->op == IG_OP_RESIZE;
    for (int i = 0; i <= node->input_count; i++) {
        ig_value *value = i < node->input_count ? node->inputs[i] : node->outputs[0];
        bool is_conv_x = node->op == IG_OP_CONV && i == 0;
        place(r, value, windowed ? 1 : value->type.rank - 1, is_conv_x,
              !is_conv_x && i < node->input_count);
    }
    const int64_t *dim_values = dim_values_of(r);
    for (int i = 0; i < node->input_count; i++) {
        const ig_value *value = node->inputs[i];
        if (value->node->op == IG_OP_CONST) {
            inputs[i] =
                ig_tensor_dense(&value->type, dim_values, (void *)value->node->constant.data);
            continue;
        }
        int64_t span = span_of(value, dim_values);
        void *data = ig_arena_array(&r->arena, span, ingot_dtype_size(value->type.dtype));
        fill(r, data, value->type.dtype, span, r->centre, 1);
        inputs[i] = ig_tensor_placed(value, dim_values, data);
    }
}

ig_device *rig_open(const char *isa, int threads)
{
    setenv("INGOT_CPU_ISA", isa, 1);
    ig_device *device = NULL;
    assert_int_equal(ig_cpu_open(&(ig_device_options){.threads = threads}, &device, NULL),
                     INGOT_OK);
    return device;
}

static void *take(rig_step *step, size_t bytes, int filler)
{
    void **block = &step->blocks[step->block_count++];
    assert_int_equal(step->device->calls->alloc(step->device, bytes, block, NULL), INGOT_OK);
    return memset(*block, filler, bytes);
}

rig_step rig_bind(rig *r, ig_device *device, const ig_node *node, const ig_tensor *inputs)
{
    const ig_kernel_calls *calls = device->kernels;
    const int64_t *dim_values = dim_values_of(r);
    const ig_step what = {.graph = r->b.graph, .node = node};
    rig_step step = {.device = device};
    ig_tactic tactics[IG_MAX_TACTICS];
    assert_int_equal(calls->propose(device, &what, dim_values, tactics), 1);
    void *packed = take(&step, calls->packed_bytes(device, &what, tactics), 0);
    calls->pack(device, &what, tactics, packed);
    assert_int_equal(calls->load(device, &what, tactics, (ig_bytes){0}, &step.kernel, NULL),
                     INGOT_OK);

    /* Copies of exactly their size, so that the sanitizer sees a read past one. */
    ig_tensor copies[MOST_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        const ig_value *value = node->inputs[i];
        copies[i] = inputs[i];
        if (value->node->op == IG_OP_CONST || !inputs[i].data) continue;
        size_t element = ingot_dtype_size(value->type.dtype);
        size_t bytes = span_of(value, dim_values) * element;
        const char *start = (char *)inputs[i].data - dim_values[value->place.offset] * element;
        copies[i] =
            ig_tensor_placed(value, dim_values, memcpy(take(&step, bytes, 0), start, bytes));
    }
    const ig_value *result = node->outputs[0];
    size_t bytes = span_of(result, dim_values) * ingot_dtype_size(result->type.dtype);
    step.result = ig_tensor_placed(result, dim_values, take(&step, bytes, POISON));
    ig_operands operands = {dim_values, copies, &step.result, packed,
                            take(&step, calls->workspace_bytes(step.kernel, dim_values), POISON)};
    step.launch = take(&step, calls->launch_bytes(step.kernel), POISON);
    assert_int_equal(calls->bind(step.kernel, &operands, step.launch, NULL), INGOT_OK);
    return step;
}

ingot_status rig_launch(const rig_step *step)
{
    return step->device->kernels->launch(step->kernel, step->launch, NULL, NULL);
}

void rig_unbind(rig_step *step)
{
    for (int i = 0; i < step->block_count; i++)
        step->device->calls->free(step->device, step->blocks[i]);
    step->device->kernels->unload(step->device, step->kernel);
}

static void compare(const rig *r, const ig_node *node, const rig_step *step, const ig_tensor *want,
                    double tolerance)
{
    const ig_tensor *got = &step->result;
    if (ig_dtype_is_narrow(want->dtype)) tolerance += want->dtype == INGOT_FLOAT16 ? 1e-3 : 8e-3;
    int64_t count = ig_tensor_count(want), size = (int64_t)ingot_dtype_size(got->dtype);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = 0, rest = i;
        for (int axis = got->rank - 1; axis >= 0; rest /= got->dims[axis--])
            offset += rest % got->dims[axis] * got->strides[axis];
        double a = ig_get_real((char *)got->data + offset * size, got->dtype, 0);
        double b = ig_get_real(want->data, want->dtype, i);
        if (a == b || (isfinite(b) && fabs(a - b) <= tolerance * (1 + fabs(b)))) continue;
        ig_text text = {0};
        ig_dump_signature(r->b.graph, node, &text);
        fail_msg("seed %d on %s: element %d is %.9g, not %.9g in\n%s", (int)r->seed,
                 step->device->name, (int)i, a, b, ig_text_string(&text));
    }
}

void rig_check(rig *r, const ig_value *result, double tolerance)
{
    const ig_node *node = result->node;
    assert_non_null(node);
    ig_tensor inputs[MOST_INPUTS] = {0};
    rig_lay_out(r, node, inputs);
    const int64_t *dim_values = dim_values_of(r);
    ig_tensor want = ig_tensor_dense(&result->type, dim_values, NULL);
    want.data = ig_arena_array(&r->arena, ig_tensor_count(&want), ingot_dtype_size(want.dtype));
    assert_int_equal(ig_evaluate_node(node, dim_values, inputs, &want, NULL), INGOT_OK);
    for (const ig_isa *const *isa = runnable_isas(); *isa; isa++) {
        ig_device *device = rig_open((*isa)->name, (int)RIG_PICK(r, 1, 1, 1, 1, 1, 3));
        rig_step step = rig_bind(r, device, node, inputs);
        assert_int_equal(rig_launch(&step), INGOT_OK);
        compare(r, node, &step, &want, tolerance);
        rig_unbind(&step);
        device->calls->close(device);
    }
}
