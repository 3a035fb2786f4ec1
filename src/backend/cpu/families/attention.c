/* A block of queries is scored against all keys of its head, and the softmax of those scores
 * weights the values while they are in the cache. A worker keeps the head that it has packed. */
#include "backend/cpu/product.h"

#include <string.h>

enum { MOST_QUERIES = 48, SCORE_FLOATS = 32768 };

typedef struct {
    ig_panel key_panel, value_panel;
    int64_t length, depth, width; /* keys; the size of one; that of a value */
    int64_t queries;              /* in a block */
    int64_t pitch;                /* between rows of scores */
    /* Within a worker's floats, which start with the packed keys. */
    int64_t values_at, queries_at, scores_at, results_at, floats;
} attention_layout;

typedef struct {
    ig_matrix_job matrix;
    attention_layout layout;
    ig_tensor queries, keys, values;
    ig_grid grid;
} attention_job;

static attention_layout layout_of(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_panels *panels = &kernel->cpu->isa->panels;
    const ig_type *keys = &kernel->step.node->inputs[1]->type;
    attention_layout l = {.length = dim_values[keys->dims[keys->rank - 2]],
                          .depth = dim_values[keys->dims[keys->rank - 1]],
                          .width =
                              dim_values[kernel->step.node->inputs[2]->type.dims[keys->rank - 1]]};
    l.key_panel = ig_choose_panel(panels, l.length);
    l.value_panel = ig_choose_panel(panels, l.width);
    l.pitch = ig_odd_lines(ig_round_up(l.length, l.key_panel.width));
    l.queries = ig_max(IG_MAX_TILE_ROWS, ig_min(MOST_QUERIES, SCORE_FLOATS / l.pitch));
    l.values_at = l.pitch * l.depth;
    l.queries_at = l.values_at + ig_round_up(ig_round_up(l.width, l.value_panel.width) * l.length,
                                             IG_LINE_FLOATS);
    l.scores_at = l.queries_at + ig_round_up(l.queries * l.depth, IG_LINE_FLOATS);
    l.results_at = l.scores_at + l.queries * l.pitch;
    l.floats = l.results_at + l.queries * l.width;
    return l;
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    return layout_of(kernel, dim_values).floats * sizeof(float);
}

/* Narrow keys are widened as they lie, a few at a time, since only floats are turned quickly. */
static void pack_keys(const attention_job *job, int64_t head, float *scratch)
{
    const attention_layout *l = &job->layout;
    const int64_t width = l->key_panel.width;
    const ingot_dtype dtype = job->keys.dtype;
    const ig_tile keys = ig_matrix_of(&job->keys, head),
                  wide = {scratch + l->queries_at, l->depth, 1};
    memset(scratch + l->length / width * width * l->depth, 0,
           (l->length % width ? width : 0) * l->depth * sizeof(float));
    for (int64_t key = 0, count = 0; key < l->length; key += count) {
        count = ig_min(ig_min(IG_MAX_TILE_ROWS, width - key % width), l->length - key);
        ig_tile from = ig_tile_at(keys, ingot_dtype_size(dtype), key, 0);
        if (dtype != INGOT_FLOAT32) {
            ig_loader(job->matrix.job.kernel->cpu->isa, dtype)(wide, from,
                                                               (ig_extent){count, l->depth});
            from = wide;
        }
        ig_tile to = {scratch + key / width * width * l->depth + key % width, width, 1};
        ig_copier(sizeof(float))(to, ig_tile_turned(from), (ig_extent){l->depth, count});
    }
}

static void pack_panels(const ig_isa *isa, ingot_dtype dtype, ig_tile from, ig_extent size,
                        int64_t width, float *to)
{
    for (int64_t col = 0; col < size.cols; col += width, to += size.rows * width) {
        ig_extent part = {size.rows, ig_min(width, size.cols - col)};
        if (part.cols < width) memset(to, 0, size.rows * width * sizeof(float));
        ig_move(ig_loader(isa, dtype), (ig_tile){to, width, 1},
                ig_tile_at(from, ingot_dtype_size(dtype), 0, col), part);
    }
}

static void pack_head(const attention_job *job, int64_t head, float *scratch)
{
    const ig_isa *isa = job->matrix.job.kernel->cpu->isa;
    const attention_layout *l = &job->layout;
    pack_keys(job, head, scratch);
    pack_panels(isa, job->values.dtype, ig_matrix_of(&job->values, head),
                (ig_extent){l->length, l->width}, l->value_panel.width, scratch + l->values_at);
}

static void multiply(ig_panel panel, ig_tile left, int64_t depth, const float *packed,
                     ig_extent size, ig_tile result)
{
    const char *rows[MOST_QUERIES];
    for (int64_t r = 0; r < size.rows; r++) rows[r] = ig_tile_at(left, sizeof(float), r, 0).data;
    for (int64_t col = 0; col < size.cols; col += panel.width) {
        ig_product_tile tile = {.taps = {rows, 0, 1},
                                .depth = depth,
                                .step = 1,
                                .weights = packed + col * depth,
                                .start = ig_no_bias,
                                .cols = ig_min(panel.width, size.cols - col),
                                .to = ig_to_floats((float *)result.data + col, result.row)};
        ig_multiply_chunk(panel, tile, size.rows, false);
    }
}

/* Runs the prologue in place, as though the buffer were part of a tensor of all scores. */
static void adjust_scores(const attention_job *job, int64_t head, ig_block block, float *scores,
                          const ig_worker *worker)
{
    const attention_layout *l = &job->layout;
    const int rank = job->queries.rank;
    ig_patch patch = {.row_axis = rank - 2, .col_axis = rank - 1};
    for (int axis = rank - 3; axis >= 0; head /= job->queries.dims[axis--])
        patch.origin[axis] = head % job->queries.dims[axis];
    const int64_t cols = ig_min(l->length, IG_PATCH_POINTS), rows = IG_PATCH_POINTS / cols;
    for (int64_t row = 0; row < block.size.rows; row += rows)
        for (int64_t col = 0; col < l->length; col += cols) {
            patch.origin[rank - 2] = block.row + row;
            patch.origin[rank - 1] = col;
            patch.size =
                (ig_extent){ig_min(rows, block.size.rows - row), ig_min(cols, l->length - col)};
            patch.acc = (ig_tile){scores + row * l->pitch + col, l->pitch, 1};
            ig_tile adjusted = ig_interpret(job->matrix.job.prologue, &patch, worker->registers);
            if (adjusted.data != patch.acc.data)
                ig_move(ig_copier(sizeof(float)), patch.acc, adjusted, patch.size);
        }
}

static void prefetch_rows(const ig_tensor *tensor, ig_tile matrix, int64_t first, int64_t end)
{
    const size_t element = ingot_dtype_size(tensor->dtype);
    const int64_t bytes = tensor->dims[tensor->rank - 1] * (int64_t)element;
    for (int64_t row = first; row < end; row++)
        for (int64_t at = 0; at < bytes; at += IG_CACHE_LINE)
            __builtin_prefetch((char *)ig_tile_at(matrix, element, row, 0).data + at, 0, 2);
}

/* A head's rows lie too far apart for the processor to foresee, so each query meanwhile fetches its
 * share of the next head. */
static void weigh_scores(const attention_job *job, int64_t head, ig_block block, float *scores)
{
    const attention_layout *l = &job->layout;
    const int64_t share = ig_ceil_div(l->length, job->grid.matrix.rows);
    const ig_tile queries = ig_matrix_of(&job->queries, head + 1),
                  keys = ig_matrix_of(&job->keys, head + 1),
                  values = ig_matrix_of(&job->values, head + 1);
    for (int64_t row = block.row; row < block.row + block.size.rows; row++, scores += l->pitch) {
        const int64_t end = ig_min((row + 1) * share, l->length);
        prefetch_rows(&job->queries, queries, row, row + 1);
        prefetch_rows(&job->keys, keys, row * share, end);
        prefetch_rows(&job->values, values, row * share, end);
        job->matrix.job.kernel->cpu->isa->softmax(scores, scores, l->length, 0);
    }
}

static void run(const ig_job *base, int64_t task, const ig_worker *worker)
{
    const attention_job *job = (const attention_job *)base;
    const attention_layout *l = &job->layout;
    const ig_isa *isa = base->kernel->cpu->isa;
    float *scratch = worker->scratch, *scores = scratch + l->scores_at;
    int64_t head = 0;
    ig_block block = ig_grid_block(&job->grid, task, &head);
    if (*worker->kept != head) pack_head(job, head, scratch);
    *worker->kept = head;

    const int64_t rows = block.size.rows;
    const ig_tile queries = {scratch + l->queries_at, l->depth, 1}, weights = {scores, l->pitch, 1},
                  results = {scratch + l->results_at, l->width, 1};
    ig_move(ig_loader(isa, job->queries.dtype), queries,
            ig_tile_at(ig_matrix_of(&job->queries, head), ingot_dtype_size(job->queries.dtype),
                       block.row, 0),
            (ig_extent){rows, l->depth});
    multiply(l->key_panel, queries, l->depth, scratch,
             (ig_extent){rows, ig_round_up(l->length, l->key_panel.width)}, weights);
    if (l->length) adjust_scores(job, head, block, scores, worker);
    weigh_scores(job, head, block, scores);
    multiply(l->value_panel, weights, l->length, scratch + l->values_at, block.size, results);
    block.row += head * job->grid.matrix.rows;
    ig_finish_block(&job->matrix, block, 1, results, worker);
}

static void bind(ig_job *base, const ig_operands *operands)
{
    attention_job *job = (attention_job *)base;
    const attention_layout *l = &job->layout;
    job->layout = layout_of(base->kernel, operands->dim_values);
    job->queries = operands->inputs[0];
    job->keys = operands->inputs[1];
    job->values = operands->inputs[2];
    ig_bind_sink(&job->matrix);
    int64_t rows = job->queries.dims[job->queries.rank - 2];
    job->grid = (ig_grid){.matrix = {rows, l->width},
                          .block = {ig_ceil_div(rows, ig_ceil_div(rows, l->queries)), l->width}};
    base->run = run;
    base->task_count = job->matrix.matrix.rows / rows * ig_grid_count(&job->grid);
    base->cycles =
        (double)job->matrix.matrix.rows * (double)l->length * (double)(l->depth + l->width) / 16;
}

const ig_family ig_attention_family = {.name = "attention",
                                       .job_bytes = sizeof(attention_job),
                                       .scratch_bytes = scratch_bytes,
                                       .bind = bind};
