/* Convolution with too few filters to fill a vector. Rows of the input are turned into a run for
 * each channel, so that a vector holds neighbouring pixels. A task is a piece of one row of
 * results; the next task mostly reads the same rows, which the worker keeps.
 *
 * Packed weights are the biases, then [tap][channel][filter]. */
#include "backend/cpu/sink.h"
#include "backend/cpu/taps.h"

#include <string.h>

enum { PIECE = 256, SUM_STRIDE = PIECE + IG_LINE_FLOATS };

typedef struct {
    int64_t filters, channels, depth;
    int64_t reach, pitch; /* pixels that a piece reads beyond its own; floats between runs */
    int64_t rows;         /* that one row of results reads */
} planar_layout;

typedef struct {
    ig_matrix_job matrix;
    planar_layout layout;
    ig_geometry geometry;
    const float *packed;
} planar_job;

/* Which piece of the input a slot holds. */
typedef struct {
    const char *row;
    int64_t first;
} slot_tag;

typedef struct {
    float *sums, *turned, *zeroes, *slots;
    slot_tag *tags;
    const float **runs;
} planar_scratch;

static planar_layout layout_of(const ig_step *step)
{
    const ig_window *window = &step->node->conv.window;
    const int last = window->rank - 1;
    planar_layout layout = {.filters = ig_fixed_size(step->graph, step->node->inputs[1], 0),
                            .channels = ig_fixed_size(step->graph, step->node->inputs[1], 1),
                            .reach = (window->taps[last] - 1) * window->dilation[last],
                            .rows = ig_window_taps(window) / window->taps[last]};
    layout.depth = ig_window_taps(window) * layout.channels;
    layout.pitch = ig_odd_lines(PIECE + layout.reach);
    return layout;
}

static size_t packed_bytes(const ig_isa *isa, const ig_step *step)
{
    (void)isa;
    planar_layout layout = layout_of(step);
    return (1 + layout.depth) * layout.filters * sizeof(float);
}

static void pack(const ig_isa *isa, const ig_step *step, float *packed)
{
    const planar_layout layout = layout_of(step);
    const int64_t taps = layout.depth / layout.channels;
    ig_pack_floats(isa, (ig_tile){packed, 0, 1}, step->node->inputs[2], 0, (ig_tile){NULL, 0, 1},
                   (ig_extent){1, layout.filters});
    for (int64_t tap = 0; tap < taps; tap++)
        ig_pack_floats(
            isa,
            (ig_tile){packed + (1 + tap * layout.channels) * layout.filters, layout.filters, 1},
            step->node->inputs[1], tap, (ig_tile){NULL, taps, layout.depth},
            (ig_extent){layout.channels, layout.filters});
}

static int64_t scratch_floats(const planar_layout *layout)
{
    return 2 * layout->filters * SUM_STRIDE + (1 + layout->rows * layout->channels) * layout->pitch;
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)dim_values;
    planar_layout layout = layout_of(&kernel->step);
    return scratch_floats(&layout) * sizeof(float) + layout.rows * sizeof(slot_tag) +
           layout.depth * sizeof(float *);
}

static planar_scratch scratch_of(const planar_layout *layout, const ig_worker *worker)
{
    planar_scratch s = {.sums = worker->scratch};
    s.turned = s.sums + layout->filters * SUM_STRIDE;
    s.zeroes = s.turned + layout->filters * SUM_STRIDE;
    s.slots = s.zeroes + layout->pitch;
    s.tags = (slot_tag *)(s.sums + scratch_floats(layout));
    s.runs = (const float **)(s.tags + layout->rows);
    if (*worker->kept < 0) memset(worker->scratch, 0, (char *)s.runs - (char *)s.sums);
    *worker->kept = 0;
    return s;
}

static void turn_row(const planar_job *job, slot_tag piece, int64_t pixels, float *slot)
{
    const planar_layout *layout = &job->layout;
    const ig_window_axis *width = &job->geometry.axes[2];
    int64_t count = pixels + layout->reach, before = ig_min(count, ig_max(0, -piece.first));
    int64_t inside = ig_max(0, ig_min(count, width->in - piece.first) - before);
    for (float *run = slot; run < slot + layout->channels * layout->pitch; run += layout->pitch) {
        memset(run, 0, before * sizeof(float));
        memset(run + before + inside, 0, (count - before - inside) * sizeof(float));
    }
    if (!inside) return;
    ig_tile from = {(char *)piece.row + (piece.first + before) * width->in_stride, 1,
                    width->in_stride / (int64_t)sizeof(float)};
    ig_copier(sizeof(float))((ig_tile){slot + before, layout->pitch, 1}, from,
                             (ig_extent){layout->channels, inside});
}

/* NULL for a row in the padding. The rows of one window never share a slot. */
static const float *turned_row(const planar_job *job, const ig_pixel *at, int64_t pixels, int64_t d,
                               int64_t h, const planar_scratch *s)
{
    const ig_window_axis *depth = job->geometry.axes, *height = depth + 1, *width = depth + 2;
    int64_t z = ig_source_of(depth, at->at[0], d), y = ig_source_of(height, at->at[1], h);
    if (z < 0 || z >= depth->in || y < 0 || y >= height->in || !width->in) return NULL;
    slot_tag piece = {job->geometry.x + at->image * job->geometry.batch_stride +
                          z * depth->in_stride + y * height->in_stride,
                      ig_source_of(width, at->at[2], 0)};
    int64_t index = d * height->taps + y / height->dilation % height->taps;
    float *slot = s->slots + index * job->layout.channels * job->layout.pitch;
    if (s->tags[index].row != piece.row || s->tags[index].first != piece.first)
        turn_row(job, piece, pixels, slot);
    s->tags[index] = piece;
    return slot;
}

/* Tasks run down a plane, in steps of the dilation. False for one past its end. */
static bool locate_task(const planar_job *job, int64_t task, ig_pixel *at)
{
    const ig_window_axis *depth = job->geometry.axes, *height = depth + 1, *width = depth + 2;
    int64_t phases = ig_min(height->dilation, height->out),
            steps = ig_ceil_div(height->out, phases);
    int64_t column = task / steps / phases, pieces = ig_ceil_div(width->out, PIECE);
    int64_t plane = column / pieces;
    *at = (ig_pixel){plane / depth->out,
                     {plane % depth->out, task % steps * phases + task / steps % phases,
                      column % pieces * PIECE}};
    return at->at[1] < height->out;
}

static void run(const ig_job *base, int64_t task, const ig_worker *worker)
{
    const planar_job *job = (const planar_job *)base;
    const planar_layout *layout = &job->layout;
    const ig_window_axis *depth = job->geometry.axes, *height = depth + 1, *width = depth + 2;
    ig_pixel at;
    if (!locate_task(job, task, &at)) return;
    const planar_scratch s = scratch_of(layout, worker);
    const int64_t pixels = ig_min(PIECE, width->out - at.at[2]);
    const float **next = s.runs;
    for (int64_t row = 0; row < layout->rows; row++) {
        const float *slot =
            turned_row(job, &at, pixels, row / height->taps, row % height->taps, &s);
        for (int64_t tap = 0; tap < width->taps; tap++)
            for (int64_t c = 0; c < layout->channels; c++)
                *next++ = slot ? slot + c * layout->pitch + tap * width->dilation : s.zeroes;
    }
    base->kernel->cpu->isa->planar(&(ig_planar_block){s.runs, job->packed, layout->depth,
                                                      layout->filters, pixels, s.sums, SUM_STRIDE});

    int64_t row = (at.image * depth->out + at.at[0]) * height->out + at.at[1];
    ig_block block = {row * width->out + at.at[2], 0, {pixels, layout->filters}};
    ig_tile sums = {s.sums, 1, SUM_STRIDE};
    if (job->matrix.origin.data) {
        ig_tile turned = {s.turned, layout->filters, 1};
        ig_copier(sizeof(float))(turned, sums, block.size);
        sums = turned;
    }
    ig_finish_block(&job->matrix, block, 1, sums, worker);
}

static void bind(ig_job *base, const ig_operands *operands)
{
    planar_job *job = (planar_job *)base;
    const ig_step *step = &base->kernel->step;
    job->layout = layout_of(step);
    job->packed = operands->packed;
    job->geometry = ig_make_geometry(&step->node->conv.window, operands->inputs, &base->output,
                                     operands->dim_values);
    ig_bind_sink(&job->matrix);
    const ig_window_axis *depth = job->geometry.axes, *height = depth + 1, *width = depth + 2;
    base->run = run;
    base->task_count = base->output.dims[0] * depth->out * ig_ceil_div(width->out, PIECE) *
                       ig_round_up(height->out, ig_min(height->dilation, height->out));
    base->cycles = (double)job->matrix.matrix.rows * (double)(job->layout.depth + 16) / 4;
}

const ig_family ig_planar_family = {.name = "planar",
                                    .job_bytes = sizeof(planar_job),
                                    .packed_bytes = packed_bytes,
                                    .pack = pack,
                                    .scratch_bytes = scratch_bytes,
                                    .bind = bind};
