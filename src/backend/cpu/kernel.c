/* The kernel calls. A family sizes its blocks when it is bound, so nothing needs timing. */
#include "backend/cpu/kernel.h"

#include "backend/cpu/chain.h"
#include "backend/cpu/conv_tactics.h"
#include "backend/cpu/words.h"
#include "graph/irregular.h"
#include "graph/vision.h"

#include <stdio.h>
#include <stdlib.h>

/* Larger windows are long sums, which a reduce keeps accurate. */
#define MOST_POOL_TAPS 1024

static const ig_isa *isa_of(const ig_device *device)
{
    return ((const ig_cpu_device *)device)->isa;
}

static bool is_composite(const ig_node *node)
{
    return node->op == IG_OP_POOL || node->op == IG_OP_RESIZE || ig_is_normalize(node);
}

bool ig_is_depthwise(const ig_step *step)
{
    const ig_node *node = step->node;
    return node->conv.groups > 1 &&
           ig_fixed_size(step->graph, node->inputs[1], 0) == node->conv.groups &&
           ig_fixed_size(step->graph, node->inputs[1], 1) == 1;
}

int ig_adjacent_axis(const ig_node *node)
{
    bool has_channels =
        node->op == IG_OP_CONV || node->op == IG_OP_POOL || node->op == IG_OP_RESIZE;
    return has_channels ? 1 : node->outputs[0]->type.rank - 1;
}

bool ig_cpu_runs_whole(const ig_node *composite)
{
    const ig_type *type = &composite->inputs[0]->type;
    bool only_picks = composite->op == IG_OP_POOL ? composite->pool.kind == IG_POOL_MAX
                                                  : composite->op == IG_OP_RESIZE &&
                                                        composite->resize.mode == IG_RESIZE_NEAREST;
    bool has_type = ig_register_type(type->dtype) == INGOT_FLOAT32 ||
                    (only_picks && ig_dtype_is_byte(type->dtype));
    if (!has_type || type->rank == 0) return false;
    int64_t taps = 0;
    switch (composite->op) {
    case IG_OP_SOFTMAX:
    case IG_OP_NORM: return composite->normalize.axes == 1u << (type->rank - 1);
    case IG_OP_POOL:
        return ig_checked_product(composite->pool.window.taps, composite->pool.window.rank,
                                  &taps) &&
               taps <= MOST_POOL_TAPS;
    case IG_OP_RESIZE:
        return composite->resize.mode != IG_RESIZE_CUBIC && !(composite->resize.axes & 3) &&
               type->rank >= 2 && type->rank <= 2 + IG_MAX_SPATIAL;
    default: return false;
    }
}

static const ig_family *family_of(const ig_step *step, const ig_tactic *tactic)
{
    const ig_node *node = step->node;
    switch (node->op) {
    case IG_OP_MAP: return &ig_map_family;
    case IG_OP_REDUCE: return &ig_reduce_family;
    case IG_OP_MATMUL: return &ig_matmul_family;
    case IG_OP_CONV: return ig_conv_family_for(step, tactic->family);
    case IG_OP_ATTENTION: return &ig_attention_family;
    case IG_OP_POOL: return &ig_pool_family;
    case IG_OP_RESIZE: return &ig_resize_family;
    case IG_OP_SOFTMAX:
    case IG_OP_NORM: return &ig_rows_family;
    case IG_OP_MASKED_MAX: return &ig_masked_max_family;
    case IG_OP_TOP_K: return &ig_top_k_family;
    case IG_OP_NMS: return &ig_nms_family;
    case IG_OP_FRAMES: return &ig_frames_family;
    case IG_OP_SCATTER: return &ig_scatter_family;
    case IG_OP_PREFIX: return &ig_prefix_family;
    case IG_OP_SORT: return &ig_sort_family;
    case IG_OP_COMPACT: return &ig_compact_family;
    default: return NULL;
    }
}

static bool is_quantized(const ig_node *node)
{
    return node->op == IG_OP_CONV && node->conv.quantized;
}

static bool can_run(const ig_isa *isa, const ig_step *step, const ig_tactic *tactic)
{
    const ig_node *node = step->node;
    if (!ig_tactic_suits(step, tactic->family)) return false;
    if (ig_is_vision_op(node->op) || ig_is_irregular_op(node->op)) return true;
    if (!family_of(step, tactic) || node->output_count != 1) return false;
    if (is_composite(node)) return ig_cpu_runs_whole(node);
    if (node->op == IG_OP_MAP || node->op == IG_OP_REDUCE) return true;
    if (is_quantized(node)) return !ig_is_depthwise(step);
    ingot_dtype dtype = node->inputs[0]->type.dtype;
    if (node->op == IG_OP_MATMUL)
        return dtype == INGOT_FLOAT32 && node->inputs[1]->type.dtype == dtype;
    if (node->op == IG_OP_CONV && node->conv.transposed) return false;
    return dtype == INGOT_FLOAT32 || (dtype == INGOT_BFLOAT16 && isa->bf16);
}

static size_t propose(ig_device *device, const ig_step *step, const int64_t *dim_values,
                      ig_tactic *out)
{
    const ig_isa *isa = isa_of(device);
    const int best = ig_best_tactic(isa, step, dim_values);
    size_t count = 0;
    out[count++] = (ig_tactic){.family = best};
    for (int other = 0; step->every_tactic && other < IG_CONV_TACTICS; other++)
        if (other != best && ig_tactic_suits(step, other))
            out[count++] = (ig_tactic){.family = other};
    return can_run(isa, step, out) ? count : 0;
}

static ig_tactic_info describe(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    const ig_node *node = step->node;
    const ig_word_isa *words =
        tactic->family == IG_USUAL ? ig_words_for(isa_of(device), step) : NULL;
    ig_program program = node->op == IG_OP_REDUCE ? node->prologue : node->epilogue;
    ingot_dtype type = program.count ? program.instrs[program.count - 1].type : INGOT_FLOAT32;
    if (node->op != IG_OP_MAP && node->op != IG_OP_REDUCE) type = INGOT_FLOAT32;
    if (words) type = is_quantized(node) ? INGOT_INT8 : INGOT_BFLOAT16;
    ig_tactic_info info = {.precision = type == INGOT_FLOAT32    ? "fp32"
                                        : type == INGOT_FLOAT64  ? "fp64"
                                        : type == INGOT_BFLOAT16 ? "bf16"
                                                                 : ingot_dtype_name(type)};
    snprintf(info.name, sizeof info.name, "%s %s", words ? words->name : isa_of(device)->name,
             family_of(step, tactic)->name);
    return info;
}

void ig_pack_floats(const ig_isa *isa, ig_tile to, const ig_value *constant, int64_t first,
                    ig_tile from, ig_extent size)
{
    if (!size.rows || !size.cols) return;
    ingot_dtype dtype = constant->type.dtype;
    from.data = (char *)constant->node->constant.data + first * ingot_dtype_size(dtype);
    ig_move(dtype == INGOT_FLOAT64 ? ig_f64_narrower() : ig_loader(isa, dtype), to, from, size);
}

static size_t packed_bytes(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    const ig_family *family = family_of(step, tactic);
    return family && family->pack ? family->packed_bytes(isa_of(device), step) : 0;
}

static void pack(ig_device *device, const ig_step *step, const ig_tactic *tactic, void *packed)
{
    const ig_family *family = family_of(step, tactic);
    if (family->pack) family->pack(isa_of(device), step, packed);
}

static void unload(ig_device *device, ig_kernel *kernel)
{
    (void)device;
    if (kernel) ig_arena_free(&kernel->arena);
    free(kernel);
}

static bool lower_programs(ig_kernel *kernel)
{
    const ig_node *node = kernel->step.node;
    ig_program prologue = node->prologue, epilogue = node->epilogue;
    const ingot_dtype dtype = ig_register_type(node->outputs[0]->type.dtype);
    const ig_instr to_floats[] = {{.op = IG_LOAD, .type = dtype},
                                  {.op = IG_CAST, .type = INGOT_FLOAT32, .arg_count = 1}};
    const ig_instr from_floats[] = {{.op = IG_ACC, .type = INGOT_FLOAT32},
                                    {.op = IG_ROUND, .type = INGOT_FLOAT32, .arg_count = 1},
                                    {.op = IG_CAST, .type = dtype, .arg_count = 1, .args = {1}}};
    const ig_instr load_floats = {.op = IG_LOAD, .type = INGOT_FLOAT32};
    if (is_composite(node)) {
        bool of_bytes = ig_dtype_is_byte(node->inputs[0]->type.dtype);
        prologue =
            of_bytes ? (ig_program){to_floats, IG_COUNT(to_floats)} : (ig_program){&load_floats, 1};
        if (!epilogue.count)
            epilogue = (ig_program){from_floats, of_bytes ? IG_COUNT(from_floats) : 1};
    }
    return ig_lower_program(kernel->cpu->isa, prologue, &kernel->arena, &kernel->prologue) &&
           ig_lower_program(kernel->cpu->isa, epilogue, &kernel->arena, &kernel->epilogue);
}

static ingot_status load(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                         ig_bytes code, ig_kernel **out, ingot_error *error)
{
    (void)code;
    const ig_node *node = step->node;
    if (!can_run(isa_of(device), step, tactic))
        return IG_FAIL(error, INGOT_UNSUPPORTED, "the CPU has no kernel for this %s",
                       ig_op_name(node->op));
    ig_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return IG_NO_MEMORY(error);
    kernel->cpu = (ig_cpu_device *)device;
    kernel->family = family_of(step, tactic);
    kernel->step = *step;
    if (!lower_programs(kernel)) {
        unload(device, kernel);
        return IG_NO_MEMORY(error);
    }
    *out = kernel;
    return INGOT_OK;
}

static size_t register_bytes(const ig_kernel *kernel)
{
    return ig_max((int64_t)ig_register_bytes(&kernel->prologue),
                  (int64_t)ig_register_bytes(&kernel->epilogue));
}

static size_t worker_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_family *family = kernel->family;
    size_t scratch = family->scratch_bytes ? family->scratch_bytes(kernel, dim_values) : 0;
    return IG_CACHE_LINE + register_bytes(kernel) + ig_round_up((int64_t)scratch, IG_CACHE_LINE);
}

/* Whether a composite's operand must first be copied to the workspace, after the workers. */
static bool needs_staging(const ig_kernel *kernel, const ig_tensor *x)
{
    int axis = ig_adjacent_axis(kernel->step.node);
    bool is_narrow = x->dtype == INGOT_BFLOAT16 || x->dtype == INGOT_UINT8;
    bool is_read = x->dtype == INGOT_FLOAT32 || (is_narrow && kernel->family->reads_narrow);
    return !is_read || (x->dims[axis] > 1 && x->strides[axis] != 1);
}

static size_t workspace_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_node *node = kernel->step.node;
    size_t bytes = kernel->cpu->device.threads * worker_bytes(kernel, dim_values);
    if (kernel->family->shared_bytes) bytes += kernel->family->shared_bytes(kernel, dim_values);
    if (!is_composite(node)) return bytes;
    ig_tensor x = ig_tensor_placed(node->inputs[0], dim_values, NULL);
    return bytes + (needs_staging(kernel, &x) ? ig_tensor_count(&x) * sizeof(float) : 0);
}

/* The family's job, a job for staging, then the programs' bindings. */
static size_t launch_bytes(const ig_kernel *kernel)
{
    return kernel->family->job_bytes + sizeof(ig_job) +
           (kernel->prologue.count + kernel->epilogue.count) * sizeof(ig_binding);
}

void ig_make_adjacent(ig_tensor *x, int adjacent)
{
    int64_t stride = x->dims[adjacent];
    x->strides[adjacent] = 1;
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        if (axis == adjacent) continue;
        x->strides[axis] = stride;
        stride *= x->dims[axis];
    }
}

/* Gives `staging` the job's prologue, as a map into a dense FP32 tensor. */
static void bind_staging(ig_job *staging, const ig_job *job, const ig_operands *operands)
{
    *staging = *job;
    staging->epilogue = (ig_bound_program){&job->kernel->prologue, job->prologue.bindings};
    ig_tensor *x = &staging->output;
    *x = operands->inputs[0];
    x->dtype = INGOT_FLOAT32;
    x->data = ig_after_workers(job);
    ig_make_adjacent(x, ig_adjacent_axis(job->kernel->step.node));
    ig_map_family.bind(staging, operands);
}

static ingot_status bind(const ig_kernel *kernel, const ig_operands *operands, void *memory,
                         ingot_error *error)
{
    static const ig_cpu_program no_program = {0};
    (void)error;
    ig_job *job = memory, *staging = (ig_job *)((char *)memory + kernel->family->job_bytes);
    ig_binding *bindings = (ig_binding *)(staging + 1);
    *job = (ig_job){
        .kernel = kernel,
        .prologue = {&kernel->prologue, bindings},
        .epilogue = {&kernel->epilogue, bindings + kernel->prologue.count},
        .output = operands->outputs[0],
        .workers = operands->workspace,
        .worker_bytes = worker_bytes(kernel, operands->dim_values),
        .register_bytes = register_bytes(kernel),
    };
    ig_bind_program(job->prologue, operands->inputs, operands->dim_values);
    ig_bind_program(job->epilogue, operands->inputs, operands->dim_values);

    ig_operands fit = *operands;
    if (is_composite(kernel->step.node)) {
        job->prologue.program = &no_program;
        if (ig_tensor_count(operands->inputs) && needs_staging(kernel, fit.inputs)) {
            bind_staging(staging, job, operands);
            job->before = staging;
            fit.inputs = &staging->output;
        }
    }
    kernel->family->bind(job, &fit);
    return INGOT_OK;
}

static ingot_status launch(const ig_kernel *kernel, const void *memory, void *stream,
                           ingot_error *error)
{
    (void)kernel, (void)stream, (void)error;
    const ig_job *job = memory;
    if (job->before) ig_run_job(job->before);
    (job->run_in_stages ? job->run_in_stages : ig_run_job)(job);
    return INGOT_OK;
}

const ig_kernel_calls ig_cpu_kernel_calls = {
    .propose = propose,
    .describe = describe,
    .packed_bytes = packed_bytes,
    .pack = pack,
    .load = load,
    .unload = unload,
    .workspace_bytes = workspace_bytes,
    .launch_bytes = launch_bytes,
    .bind = bind,
    .launch = launch,
    .may_chain = ig_may_chain,
    .launch_chain = ig_run_chain,
};
