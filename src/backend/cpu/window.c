#include "backend/cpu/window.h"

enum { TABLE_POINTERS = 4096, ROW_MULTIPLE = 4, LAST = IG_MAX_SPATIAL - 1 };

static int64_t most_rows(int64_t taps)
{
    return ig_max(ROW_MULTIPLE, ig_min(IG_MAX_WINDOW_ROWS, TABLE_POINTERS / taps));
}

size_t ig_window_scratch_bytes(int64_t taps)
{
    return sizeof(ig_window_scratch) + taps * most_rows(taps) * sizeof(float *);
}

char *ig_after_sources(ig_window_scratch *scratch, int64_t taps)
{
    return (char *)(scratch->sources + taps * most_rows(taps));
}

/* It fills vectors, and shortens the table of taps. */
static void join_pixels(ig_window_job *job, int64_t most_cols)
{
    ig_matrix_job *sink = &job->matrix;
    const ig_window_axis *width = &job->geometry.axes[LAST];
    const int64_t cols = sink->matrix.cols;
    if (!sink->is_direct || width->stride != 1 || width->in_stride != job->geometry.pixel_bytes ||
        !ig_rows_lie_end_to_end(sink))
        return;
    int64_t count = most_cols / cols;
    while (count > 1 && (width->out % count || count * cols % sink->job.kernel->cpu->isa->lanes))
        count--;
    if (count <= 1) return;
    ig_join_results(&job->geometry, count);
    sink->matrix = (ig_extent){sink->matrix.rows / count, cols * count};
    sink->origin.stride *= count;
    sink->origin.residual_stride *= count;
}

/* Lines in the padding are left out. */
static void find_lines(const ig_window_job *window, const ig_pixel *pixel, int64_t col,
                       ig_strip *strip)
{
    const ig_geometry *x = &window->geometry;
    const ig_window_axis *depth = x->axes, *height = depth + 1, *width = depth + 2;
    const int64_t start =
        pixel->image * x->batch_stride + col * (int64_t)ingot_dtype_size(x->dtype);
    const float *weights = strip->biases + strip->weight_stride;
    strip->line_count = 0;
    for (int64_t d = 0; d < depth->taps; d++) {
        for (int64_t h = 0; h < height->taps; h++, weights += width->taps * strip->weight_stride) {
            int64_t z = ig_source_of(depth, pixel->at[0], d),
                    y = ig_source_of(height, pixel->at[1], h);
            if (z < 0 || z >= depth->in || y < 0 || y >= height->in || !width->in) continue;
            strip->lines[strip->line_count].pixels =
                x->x + start + z * depth->in_stride + y * height->in_stride;
            strip->lines[strip->line_count++].weights = weights;
        }
    }
}

static void slide_strips(const ig_window_job *window, ig_block block, const ig_destination *to)
{
    const ig_window_axis *width = &window->geometry.axes[LAST];
    ig_strip strip; /* too large to clear for each block */
    strip.weight_stride = window->weight_stride;
    strip.biases = window->packed + window->weight_stride + block.col;
    strip.width = width->in;
    strip.pixel_stride = width->in_stride;
    strip.to = *to;
    ig_pixel pixel = ig_pixel_at(&window->geometry, block.row);
    for (int64_t row = 0; row < block.size.rows; row += strip.size.rows) {
        strip.size = (ig_extent){ig_min(block.size.rows - row, width->out - pixel.at[LAST]),
                                 block.size.cols};
        strip.first = ig_source_of(width, pixel.at[LAST], 0);
        find_lines(window, &pixel, block.col, &strip);
        ig_move_destination(&strip.to, to, row, 0);
        window->strip(&strip);
        ig_advance_pixel(&window->geometry, &pixel, strip.size.rows);
    }
}

void ig_slide_window(const ig_window_job *window, ig_block block, ig_destination to,
                     ig_window_scratch *scratch)
{
    if (window->strip) {
        slide_strips(window, block, &to);
        return;
    }
    ig_geometry geometry = window->geometry;
    if (geometry.x) geometry.x += block.col * ingot_dtype_size(geometry.dtype);
    ig_window_block work = {.dtype = geometry.dtype, .size = block.size, .to = to};
    ig_window_kind kind = window->prepare(window, &geometry, block, scratch, &work);
    window->matrix.job.kernel->cpu->isa->windows[kind](&work);
}

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const ig_window_job *window = (const ig_window_job *)job;
    ig_window_scratch *scratch = worker->scratch;
    ig_block block = ig_grid_block(&window->grid, task, NULL);
    ig_slide_window(window, block, ig_begin_block(&window->matrix, block, scratch->block), scratch);
    ig_end_block(&window->matrix, block, scratch->block, worker);
}

int64_t ig_whole_strips(const ig_window_job *job, int64_t rows)
{
    int64_t width = job->geometry.axes[LAST].out;
    int64_t unit = width <= rows ? width : IG_STRIP_RESULTS;
    return job->strip && unit <= rows ? rows / unit * unit : rows;
}

void ig_bind_window(ig_window_job *job, const ig_window *window, int64_t taps, int64_t joined_cols,
                    const ig_operands *operands)
{
    ig_job *base = &job->matrix.job;
    job->geometry = ig_make_geometry(window, operands->inputs, &base->output, operands->dim_values);
    job->packed = operands->packed;
    job->strip = NULL;
    ig_bind_sink(&job->matrix);
    join_pixels(job, joined_cols);
    ig_extent matrix = job->matrix.matrix;
    int64_t cols = ig_min(matrix.cols, IG_MAX_WINDOW_COLS);
    int64_t rows = ig_min(most_rows(taps), IG_BLOCK_FLOATS / 2 / cols);
    job->grid = (ig_grid){.matrix = matrix, .block = {rows / ROW_MULTIPLE * ROW_MULTIPLE, cols}};
    base->run = run;
    base->task_count = ig_grid_count(&job->grid);
    base->cycles = (double)matrix.rows * (double)(matrix.cols + 16) * (double)(taps + 4) / 8;
}
