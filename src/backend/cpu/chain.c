#include "backend/cpu/chain.h"

#include "backend/cpu/window.h"
#include "graph/attributes.h"

/* With fewer, threads do better to share out the filters too. */
enum { FEWEST_BANDS_A_THREAD = 4 };

typedef struct {
    ig_job job;
    const ig_window_job *depthwise;
    const ig_matrix_job *pointwise;
    int64_t joined; /* pixels in a row of the depthwise job's matrix */
    int64_t band;   /* such rows */
} chain_job;

static bool reads_each_pixel_once(const ig_conv *conv)
{
    for (int axis = 0; axis < conv->window.rank; axis++)
        if (conv->window.stride[axis] != 1) return false;
    return ig_is_pointwise(conv);
}

bool ig_may_chain(const ig_kernel *first, const ig_kernel *second)
{
    const ig_node *node = second->step.node;
    return first->family == &ig_depthwise_family && second->family == &ig_conv_family &&
           node->inputs[0]->type.dtype == INGOT_FLOAT32 && reads_each_pixel_once(&node->conv);
}

/* The two jobs take turns in the same memory. */
static ig_worker worker_for(const ig_job *job, const ig_worker *worker)
{
    return (ig_worker){worker->registers, (char *)worker->registers + job->register_bytes,
                       worker->kept};
}

/* Roughly what the band from this row on reads, and the one before it has not. */
static ig_bytes input_of_band(const chain_job *chain, int64_t first)
{
    const ig_geometry *input = &chain->depthwise->geometry;
    const ig_window_axis *axes = input->axes;
    int64_t rows = ig_min(chain->band, chain->depthwise->grid.matrix.rows - first);
    int64_t rows_an_image = axes[0].out * axes[1].out * axes[2].out;
    int64_t row_bytes = axes[0].in * axes[1].in * axes[2].in * input->pixel_bytes / rows_an_image;
    if (!input->x || rows <= 0) return (ig_bytes){0};
    ig_pixel pixel = ig_pixel_at(input, first);
    int64_t offset = pixel.image * input->batch_stride;
    for (int i = 0; i < IG_MAX_SPATIAL; i++)
        offset += ig_source_of(&axes[i], pixel.at[i], axes[i].taps - 1) * axes[i].in_stride;
    return (ig_bytes){input->x + offset, (size_t)(rows * row_bytes)};
}

/* Each worker puts all its bands in its own few rows of the tensor between the layers. */
static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const chain_job *chain = (const chain_job *)job;
    const ig_window_job *window = chain->depthwise;
    const ig_grid *grid = &window->grid;
    const int64_t index = ((char *)worker->registers - job->workers) / (int64_t)job->worker_bytes;
    const int64_t first = task * chain->band, rows = ig_min(chain->band, grid->matrix.rows - first);
    const ig_destination *origin = &window->matrix.origin;
    for (int64_t row = 0; row < rows; row += grid->block.rows) {
        for (int64_t col = 0; col < grid->matrix.cols; col += grid->block.cols) {
            ig_block block = {first + row,
                              col,
                              {ig_min(grid->block.rows, rows - row),
                               ig_min(grid->block.cols, grid->matrix.cols - col)}};
            ig_destination to = *origin;
            ig_move_destination(&to, origin, index * chain->band + row, col);
            ig_slide_window(window, block, to, worker_for(&window->matrix.job, worker).scratch);
        }
    }
    ig_band band = {first * chain->joined, rows * chain->joined,
                    origin->data + index * chain->band * origin->stride,
                    origin->stride / chain->joined, input_of_band(chain, first + rows)};
    ig_worker second = worker_for(&chain->pointwise->job, worker);
    ig_conv_of_band(&chain->pointwise->job, band, &second);
}

void ig_run_chain(const void *first, const void *second)
{
    chain_job chain = {.depthwise = first, .pointwise = second};
    const ig_matrix_job *a = &chain.depthwise->matrix, *b = chain.pointwise;
    chain.joined = b->matrix.rows / a->matrix.rows;
    chain.band = ig_whole_strips(chain.depthwise, ig_conv_block_rows(&b->job) / chain.joined);
    int64_t fewest_bands = FEWEST_BANDS_A_THREAD * (int64_t)a->job.kernel->cpu->device.threads;
    if (!a->is_direct || a->residual || !chain.band || a->matrix.rows / chain.band < fewest_bands) {
        ig_run_job(&a->job);
        ig_run_job(&b->job);
        return;
    }
    chain.job = a->job.worker_bytes > b->job.worker_bytes ? a->job : b->job;
    chain.job.run = run;
    chain.job.task_count = ig_ceil_div(a->matrix.rows, chain.band);
    chain.job.cycles = a->job.cycles + b->job.cycles;
    ig_run_job(&chain.job);
}
