/* Scalar programs, run on a block of points at a time: maps, epilogues and reductions. */
#include "base/sizes.h"
#include "graph/reference.h"

enum { BLOCK = 64 };

typedef ig_scalar block_values[BLOCK];

/* A program on its way through a domain. */
typedef struct {
    const ig_job *job;
    ig_program program;
    const ig_tensor *domain;
    const ig_scalar *accumulators;
    block_values *registers;
    ig_cursor next;
    int64_t first, total; /* the row-major number of the block's first point, and of all points */
    int count;
    int64_t coords[INGOT_MAX_RANK][BLOCK];
} sweep;

static void find_offsets(const sweep *s, const ig_tensor *tensor, int64_t offsets[BLOCK])
{
    bool dense = ig_tensor_is_dense(tensor);
    for (int i = 0; i < BLOCK; i++) offsets[i] = dense ? s->first + i : 0;
    for (int axis = 0; axis < tensor->rank && !dense; axis++)
        for (int i = 0; i < s->count && tensor->strides[axis]; i++)
            offsets[i] += s->coords[axis][i] * tensor->strides[axis];
}

static void load(const sweep *s, const ig_tensor *tensor, ig_scalar *out)
{
    int64_t offsets[BLOCK];
    find_offsets(s, tensor, offsets);
    bool is_float = ig_dtype_is_float(tensor->dtype);
    for (int i = 0; i < s->count; i++) {
        if (is_float)
            out[i].real = ig_get_real(tensor->data, tensor->dtype, offsets[i]);
        else
            out[i].integer = ig_get_integer(tensor->data, tensor->dtype, offsets[i]);
    }
}

/* An empty tensor has no element to clamp to, and gives 0. */
static ig_scalar fetch(const sweep *s, const ig_instr *instr, int point)
{
    const ig_tensor *tensor = &s->job->inputs[instr->input];
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] == 0) return (ig_scalar){.integer = 0};
        int64_t index = s->registers[instr->args[axis]][point].integer;
        offset += ig_min(ig_max(index, 0), tensor->dims[axis] - 1) * tensor->strides[axis];
    }
    return ig_load(tensor, offset);
}

static ig_scalar leaf_value(const sweep *s, const ig_instr *instr, int point)
{
    switch (instr->op) {
    case IG_COORD: return ig_scalar_from_integer(instr->type, s->coords[instr->axis][point]);
    case IG_DIM: return ig_scalar_from_integer(instr->type, ig_job_size(s->job, instr->dim));
    case IG_FETCH: return fetch(s, instr, point);
    case IG_ACC: {
        ig_scalar wide = s->accumulators ? s->accumulators[s->first + point] : (ig_scalar){0};
        return ig_dtype_is_float(instr->type) ? ig_scalar_from_real(instr->type, wide.real)
                                              : ig_scalar_from_integer(instr->type, wide.integer);
    }
    default: return instr->constant;
    }
}

static void run_instr(const sweep *s, const ig_instr *instr, ig_scalar *out)
{
    if (instr->op == IG_LOAD) {
        load(s, &s->job->inputs[instr->input], out);
    } else if (instr->op < IG_CAST) {
        for (int i = 0; i < s->count; i++) out[i] = leaf_value(s, instr, i);
    } else {
        ingot_dtype arg_type = s->program.instrs[instr->args[instr->arg_count - 1]].type;
        for (int i = 0; i < s->count; i++) {
            ig_scalar args[3];
            for (int k = 0; k < instr->arg_count; k++) args[k] = s->registers[instr->args[k]][i];
            out[i] = ig_scalar_apply(instr->op, instr->type, arg_type, args);
        }
    }
}

static bool begin_sweep(sweep *s, const ig_job *job, ig_program program, const ig_tensor *domain)
{
    *s =
        (sweep){.job = job, .program = program, .domain = domain, .total = ig_tensor_count(domain)};
    s->registers = (block_values *)ig_new_scalars(job, (int64_t)program.count * BLOCK);
    return s->registers != NULL;
}

/* The results at the next `s->count` points, or NULL after the last. */
static const ig_scalar *next_block(sweep *s)
{
    s->first += s->count;
    s->count = (int)ig_min(s->total - s->first, BLOCK);
    if (s->count == 0) return NULL;
    for (int i = 0; i < s->count; i++, ig_advance(&s->next, s->domain))
        for (int axis = 0; axis < s->domain->rank; axis++)
            s->coords[axis][i] = s->next.coords[axis];
    for (int i = 0; i < s->program.count; i++) run_instr(s, &s->program.instrs[i], s->registers[i]);
    return s->registers[s->program.count - 1];
}

ingot_status ig_run_program(const ig_job *job, ig_program program, const ig_tensor *output,
                            const ig_scalar *accumulators)
{
    sweep s;
    if (!begin_sweep(&s, job, program, output)) return INGOT_OUT_OF_MEMORY;
    s.accumulators = accumulators;
    for (const ig_scalar *results; (results = next_block(&s));) {
        int64_t offsets[BLOCK];
        find_offsets(&s, output, offsets);
        for (int i = 0; i < s.count; i++) ig_store(output, offsets[i], results[i]);
    }
    return INGOT_OK;
}

ingot_status ig_run_epilogue(const ig_job *job, const ig_tensor *output,
                             const ig_scalar *accumulators)
{
    return ig_run_program(job, job->node->epilogue, output, accumulators);
}

ingot_status ig_evaluate_reduce(const ig_job *job)
{
    const ig_node *node = job->node;
    const ig_tensor *output = &job->outputs[0];
    ig_tensor domain = *output;
    for (int i = 0; i < node->reduce.rank; i++) {
        domain.strides[domain.rank] = 0;
        domain.dims[domain.rank++] = ig_job_size(job, node->reduce.extents[i]);
    }
    int64_t count = ig_tensor_count(output);
    ig_scalar *accumulators = ig_new_scalars(job, count);
    sweep s;
    if (!accumulators || !begin_sweep(&s, job, node->prologue, &domain)) return INGOT_OUT_OF_MEMORY;
    if (count == 0) return INGOT_OK;
    ingot_dtype type = node->prologue.instrs[node->prologue.count - 1].type;
    for (int64_t i = 0; i < count; i++) accumulators[i] = ig_reduce_start(node->reduce.kind, type);
    int64_t extent = s.total / count;
    for (const ig_scalar *results; extent > 0 && (results = next_block(&s));) {
        for (int i = 0; i < s.count; i++) {
            ig_scalar *so_far = &accumulators[(s.first + i) / extent];
            *so_far = ig_reduce_step(node->reduce.kind, type, *so_far, results[i]);
        }
    }
    return ig_run_epilogue(job, output, accumulators);
}
