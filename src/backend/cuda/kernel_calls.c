/* The back end's kernel calls, over the families. */
#include "backend/cuda/family.h"
#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

/* A driver's limit on a kernel's arguments. */
enum { MAX_ARGUMENT_BYTES = 4096 };

/* In order of preference. Plans store a family's index. */
static const ig_cuda_family *const families[] = {
    &ig_cuda_map,       &ig_cuda_reduce,    &ig_cuda_conv_depthwise, &ig_cuda_conv_wgmma,
    &ig_cuda_conv_halo, &ig_cuda_conv_mma,  &ig_cuda_conv_plain,     &ig_cuda_matmul_plain,
    &ig_cuda_normalize, &ig_cuda_attention, &ig_cuda_vision,         &ig_cuda_prefix,
    &ig_cuda_sort};

struct ig_kernel {
    ig_device *device;
    ig_step step;
    ig_tactic tactic;
    ig_cuda_function *functions[IG_MAX_KERNEL_ENTRIES];
    int shared_bytes[IG_MAX_KERNEL_ENTRIES];
    size_t argument_bytes;
    int value_count;
    ig_kernel_value values[];
};

typedef struct {
    ig_cuda_launch launch;
    bool goes_on; /* to another, after the arguments */
    _Alignas(64) char arguments[];
} bound_launch;

void ig_add_tactic(ig_proposal *proposal, ig_tactic tactic)
{
    tactic.family = proposal->family;
    for (size_t i = 0; i < proposal->count; i++)
        if (memcmp(&proposal->tactics[i], &tactic, sizeof tactic) == 0) return;
    if (proposal->count < IG_MAX_TACTICS) proposal->tactics[proposal->count++] = tactic;
}

void ig_prefer_latest(ig_proposal *proposal)
{
    ig_tactic *tactics = proposal->tactics, latest = tactics[proposal->count - 1];
    memmove(tactics + 1, tactics, (proposal->count - 1) * sizeof *tactics);
    tactics[0] = latest;
}

static size_t propose(ig_device *device, const ig_step *step, const int64_t *dim_values,
                      ig_tactic *out)
{
    ig_proposal proposal = {ig_cuda_card_of(device), step, dim_values, .tactics = out};
    for (; proposal.family < (int32_t)IG_COUNT(families); proposal.family++)
        families[proposal.family]->propose(&proposal);
    return proposal.count;
}

static const char *arithmetic_of(const ig_node *node)
{
    ingot_dtype dtype = ig_register_type(node->outputs[0]->type.dtype);
    if (dtype == INGOT_FLOAT32 || (node->op != IG_OP_MAP && node->op != IG_OP_REDUCE))
        return "fp32";
    return dtype == INGOT_FLOAT64 ? "fp64" : ingot_dtype_name(dtype);
}

static ig_tactic_info describe(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    (void)device;
    ig_tactic_info info = {.precision = arithmetic_of(step->node),
                           .packing_id = (uintptr_t)families[tactic->family]->pack};
    families[tactic->family]->describe(step, tactic, &info);
    return info;
}

static void free_emitter(ig_emitter *e)
{
    ig_text_free(&e->macros);
    ig_text_free(&e->code);
    free(e);
}

static size_t argument_bytes(const ig_emitter *e, const ig_tactic *tactic)
{
    size_t words = (size_t)ig_pointer_count(e->step->node) + (size_t)ig_max(e->value_count, 1);
    return (size_t)ig_round_up(
        (int64_t)(families[tactic->family]->fixed_argument_bytes + 8 * words), 64);
}

static bool is_known(const ig_tactic *tactic)
{
    if (tactic->family < 0 || tactic->family >= (int32_t)IG_COUNT(families)) return false;
    int tiles = families[tactic->family]->tile_count;
    return tiles == 0 || (tactic->knobs[0] >= 0 && tactic->knobs[0] < tiles);
}

/* Loading writes the source again, to learn the arguments that it takes. */
static ingot_status write_kernel(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                                 ig_emitter **out, ingot_error *error)
{
    if (!is_known(tactic))
        return IG_FAIL(error, INGOT_INVALID_FILE, "the plan names an unknown kernel");
    ig_emitter *e = calloc(1, sizeof *e);
    if (!e) return IG_NO_MEMORY(error);
    e->step = step;
    e->pool = step->graph->dims;
    ig_define(e, "FEATURES", ig_cuda_card_of(device)->features);
    families[tactic->family]->write(e, ig_cuda_card_of(device), tactic);
    ingot_status status = e->code.failed ? IG_NO_MEMORY(error) : INGOT_OK;
    if (e->too_many_values || argument_bytes(e, tactic) > MAX_ARGUMENT_BYTES)
        status = IG_FAIL(error, INGOT_UNSUPPORTED,
                         "the layer reads more tensors than one CUDA kernel can take");
    if (status == INGOT_OK)
        *out = e;
    else
        free_emitter(e);
    return status;
}

static ingot_status compile(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                            ig_blob **code, ingot_error *error)
{
    ig_emitter *e;
    IG_TRY(write_kernel(device, step, tactic, &e, error));
    ig_text source = {0};
    ingot_status status = ig_emitter_source(e, &source, error);
    if (status == INGOT_OK) status = ig_cuda_compile(device, source.data, code, error);
    ig_text_free(&source);
    free_emitter(e);
    return status;
}

static size_t packed_bytes(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    (void)device;
    return families[tactic->family]->packed_bytes ? families[tactic->family]->packed_bytes(step)
                                                  : 0;
}

static void pack(ig_device *device, const ig_step *step, const ig_tactic *tactic, void *packed)
{
    (void)device;
    if (families[tactic->family]->pack) families[tactic->family]->pack(step, packed);
}

static void unload(ig_device *device, ig_kernel *kernel)
{
    for (int i = 0; kernel && i < IG_MAX_KERNEL_ENTRIES; i++)
        if (kernel->functions[i]) ig_cuda_function_release(device, kernel->functions[i]);
    free(kernel);
}

static ingot_status load(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                         ig_bytes code, ig_kernel **out, ingot_error *error)
{
    ig_emitter *e;
    IG_TRY(write_kernel(device, step, tactic, &e, error));
    ig_kernel *kernel = calloc(1, sizeof *kernel + e->value_count * sizeof *e->values);
    ingot_status status = kernel ? INGOT_OK : IG_NO_MEMORY(error);
    if (kernel) {
        *kernel = (ig_kernel){device, *step, *tactic, .argument_bytes = argument_bytes(e, tactic),
                              .value_count = e->value_count};
        memcpy(kernel->values, e->values, e->value_count * sizeof *e->values);
    }
    for (int i = 0; status == INGOT_OK && i < e->entry_count; i++) {
        kernel->shared_bytes[i] = e->entries[i].shared_bytes;
        status = ig_cuda_function_load(device, code, e->entries[i].name, kernel->shared_bytes[i],
                                       &kernel->functions[i], error);
    }
    free_emitter(e);
    if (status == INGOT_OK)
        *out = kernel;
    else
        unload(device, kernel);
    return status;
}

static size_t workspace_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_cuda_family *family = families[kernel->tactic.family];
    return family->workspace_bytes
               ? family->workspace_bytes(&kernel->step, &kernel->tactic, dim_values)
               : 0;
}

static size_t pass_bytes(const ig_kernel *kernel)
{
    return sizeof(bound_launch) + kernel->argument_bytes;
}

static size_t launch_bytes(const ig_kernel *kernel)
{
    return (1 + (size_t)families[kernel->tactic.family]->further_passes) * pass_bytes(kernel);
}

static void fill_operands(const ig_kernel *kernel, const ig_operands *operands, uint64_t *words)
{
    const ig_node *node = kernel->step.node;
    for (int i = ig_first_pointer(node); i < node->input_count; i++)
        *words++ = (uintptr_t)operands->inputs[i].data;
    for (int i = 0; i < node->output_count; i++) *words++ = (uintptr_t)operands->outputs[i].data;
    for (int i = 0; i < kernel->value_count; i++)
        *words++ = (uint64_t)ig_kernel_value_at(&kernel->values[i], operands->dim_values);
}

static ingot_status bind_pass(const ig_kernel *kernel, const ig_operands *operands, int pass,
                              bound_launch *bound, ingot_error *error)
{
    const ig_cuda_family *family = families[kernel->tactic.family];
    memset(bound, 0, pass_bytes(kernel));
    ig_binding binding = {
        kernel->device, &kernel->step, &kernel->tactic, operands, .arguments = bound->arguments,
        .pass = pass};
    IG_TRY(family->bind(&binding, error));
    if (binding.blocks > INT32_MAX)
        return IG_FAIL(error, INGOT_UNSUPPORTED, "the layer is too large for one CUDA launch");
    fill_operands(kernel, operands,
                  (uint64_t *)(void *)(bound->arguments + family->fixed_argument_bytes));
    bound->launch = (ig_cuda_launch){.function = kernel->functions[binding.entry],
                                     .grid = {(unsigned)binding.blocks, 1, 1},
                                     .threads = binding.threads,
                                     .shared_bytes = (unsigned)kernel->shared_bytes[binding.entry],
                                     .cluster = binding.cluster,
                                     .overlap = true};
    bound->goes_on = binding.goes_on;
    return INGOT_OK;
}

static ingot_status bind(const ig_kernel *kernel, const ig_operands *operands, void *launch,
                         ingot_error *error)
{
    for (int pass = 0;; pass++) {
        bound_launch *bound = (void *)((char *)launch + pass * pass_bytes(kernel));
        IG_TRY(bind_pass(kernel, operands, pass, bound, error));
        if (!bound->goes_on) return INGOT_OK;
    }
}

static ingot_status run(const ig_kernel *kernel, const void *launch, void *stream,
                        ingot_error *error)
{
    for (int pass = 0;; pass++) {
        const bound_launch *bound =
            (const void *)((const char *)launch + pass * pass_bytes(kernel));
        if (bound->launch.grid[0] > 0)
            IG_TRY(ig_cuda_run(kernel->device, &bound->launch, bound->arguments, stream, error));
        if (!bound->goes_on) return INGOT_OK;
    }
}

static bool normalizes(const ig_node *composite)
{
    return ig_is_normalize(composite) &&
           ig_register_type(composite->inputs[0]->type.dtype) == INGOT_FLOAT32;
}

ig_target ig_cuda_target(const ig_cuda_card *card)
{
    return (ig_target){.narrow_types = 1u << INGOT_FLOAT16 | 1u << INGOT_BFLOAT16,
                       .narrows_between_bytes = true,
                       .max_offset_taps = 128,
                       .pixel_alignment = 16,
                       .max_conv_results = 4,
                       .stem_row_bytes = ig_has_mma(card, INGOT_FLOAT16) ? 128 : 0,
                       .parallel_results = (int64_t)card->multiprocessors * 256,
                       .runs_whole = normalizes,
                       .fuses_after_normalize = true,
                       .updates_in_place = true,
                       .attention_types =
                           (unsigned)ig_has_mma(card, INGOT_FLOAT16) << INGOT_FLOAT16 |
                           (unsigned)ig_has_mma(card, INGOT_BFLOAT16) << INGOT_BFLOAT16,
                       .max_attention_row = 192};
}

const ig_kernel_calls ig_cuda_kernel_calls = {.propose = propose,
                                              .describe = describe,
                                              .compile = compile,
                                              .packed_bytes = packed_bytes,
                                              .pack = pack,
                                              .load = load,
                                              .unload = unload,
                                              .workspace_bytes = workspace_bytes,
                                              .launch_bytes = launch_bytes,
                                              .bind = bind,
                                              .launch = run};
