/* Convolution as an implicit matrix product of pixels by filters, one for each group.
 *
 * Packed weights are a run of zeroes for taps in the padding, then each group's panels. A panel is
 * its biases, then [tap][channel][filter]. In INT8 and BF16 a word of channels counts as one.
 * In INT8 the scales and the biases follow the panels. */
#include "backend/cpu/chain.h"
#include "backend/cpu/product.h"
#include "backend/cpu/words.h"

#include <string.h>

enum {
    TABLE_POINTERS = 16384,
    BUNDLED_FILTERS = 32,
    NARROW_BLOCK_ROWS = 1024,
    /* Taps of few channels are joined, so that the inner loop is long enough. */
    MOST_JOINED_CHANNELS = 16,
    MOST_JOINED_FLOATS = 1024
};

typedef struct {
    int64_t groups, filters, channels, taps; /* filters and channels of one group */
    bool may_join;
    const ig_word_isa *words; /* NULL in FP32 */
    const ig_panels *panels;
    ig_panel panel;
    int64_t zero_floats, panel_floats, group_floats;
    int64_t scales_at, scale_floats; /* with room to read a whole last panel; 0 for floats */
} conv_layout;

typedef struct {
    ig_matrix_job matrix;
    conv_layout layout;
    ig_geometry geometry;
    ig_product product;
    const float *packed;
    int64_t bundled; /* narrow groups that share a task, its table and its epilogue */
    bool is_narrow;  /* it can be done as ig_narrow_blocks */
    ig_widening_job widening;
} conv_job;

/* A transposed layer's phases have zeroes at different taps, which are skipped only if a panel
 * holds no more than one. Most such layers have two phases along each axis. */
static int64_t filters_alike(const ig_conv *conv, const conv_layout *layout)
{
    int64_t of_a_phase = layout->filters >> conv->window.rank;
    bool pays =
        conv->added_zeroes > 0 && of_a_phase > 0 && of_a_phase % (2 * layout->panels->lanes) == 0;
    return pays ? of_a_phase : layout->filters;
}

static conv_layout layout_of(const ig_isa *isa, const ig_step *step)
{
    const ig_conv *conv = &step->node->conv;
    const ig_value *weights = step->node->inputs[1];
    const ig_word_isa *words = ig_words_for(isa, step);
    conv_layout layout = {.words = words,
                          .groups = conv->groups,
                          .filters = ig_fixed_size(step->graph, weights, 0) / conv->groups,
                          .channels = words ? ig_group_words(words, step)
                                            : ig_fixed_size(step->graph, weights, 1),
                          .taps = ig_window_taps(&conv->window),
                          .panels = words ? &words->panels : &isa->panels};
    int last = conv->window.rank - 1;
    layout.may_join = last >= 0 && conv->groups == 1 && conv->window.taps[last] > 1 &&
                      conv->window.dilation[last] == 1 && layout.channels <= MOST_JOINED_CHANNELS &&
                      layout.taps * layout.channels <= MOST_JOINED_FLOATS;
    layout.panel = ig_choose_panel(layout.panels, filters_alike(conv, &layout));
    int64_t run = layout.channels * (layout.may_join ? conv->window.taps[last] : conv->groups);
    layout.zero_floats = ig_round_up(run, IG_LINE_FLOATS);
    int64_t depth =
        ig_round_up(layout.taps * layout.channels, layout.panels->multiply_squares ? IG_SQUARE : 1);
    layout.panel_floats = (1 + depth) * layout.panel.width;
    layout.group_floats = ig_ceil_div(layout.filters, layout.panel.width) * layout.panel_floats;
    layout.scales_at = layout.zero_floats + layout.groups * layout.group_floats;
    if (conv->quantized) layout.scale_floats = layout.groups * layout.filters + layout.panel.width;
    return layout;
}

static size_t packed_bytes(const ig_isa *isa, const ig_step *step)
{
    conv_layout layout = layout_of(isa, step);
    return (layout.scales_at + 2 * layout.scale_floats) * sizeof(float);
}

static void pack_words(const ig_step *step, const conv_layout *layout, float *packed)
{
    int64_t width = layout->panel.width, count = layout->groups * layout->filters;
    ig_pack_zero_words(layout->words, step, packed, layout->zero_floats);
    for (int64_t at = 0; at < count; at++) {
        int64_t group = at / layout->filters, filter = at % layout->filters;
        float *panel = packed + layout->zero_floats + group * layout->group_floats +
                       filter / width * layout->panel_floats;
        ig_pack_filter_words(layout->words, step, at, panel + filter % width, width);
    }
    if (!layout->scale_floats) return;
    float *scales = packed + layout->scales_at, *biases = scales + layout->scale_floats;
    memcpy(scales, step->node->inputs[3]->node->constant.data, count * sizeof(float));
    memcpy(biases, step->node->inputs[2]->node->constant.data, count * sizeof(float));
}

static void pack(const ig_isa *isa, const ig_step *step, float *packed)
{
    conv_layout layout = layout_of(isa, step);
    if (layout.words) {
        pack_words(step, &layout, packed);
        return;
    }
    int64_t width = layout.panel.width, filter_floats = layout.channels * layout.taps;
    float *panel = packed + layout.zero_floats;
    for (int64_t group = 0; group < layout.groups; group++) {
        for (int64_t f = 0; f < layout.filters; f += width, panel += layout.panel_floats) {
            int64_t first = group * layout.filters + f, count = ig_min(width, layout.filters - f);
            ig_pack_floats(isa, (ig_tile){panel, 0, 1}, step->node->inputs[2], first,
                           (ig_tile){NULL, 0, 1}, (ig_extent){1, count});
            for (int64_t tap = 0; tap < layout.taps; tap++)
                ig_pack_floats(isa,
                               (ig_tile){panel + (1 + tap * layout.channels) * width, width, 1},
                               step->node->inputs[1], first * filter_floats + tap,
                               (ig_tile){NULL, layout.taps, filter_floats},
                               (ig_extent){layout.channels, count});
        }
    }
}

static int64_t table_pointers(const conv_layout *layout)
{
    return ig_max(TABLE_POINTERS, layout->taps * 2 * IG_SQUARE);
}

static int64_t patch_bytes(const conv_layout *layout)
{
    return layout->may_join
               ? IG_MAX_BLOCK_ROWS * layout->taps * layout->channels * (int64_t)sizeof(float)
               : 0;
}

/* An ig_product_scratch, the table of taps, patches for joined taps, then a matrix unit's own. */
static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)dim_values;
    conv_layout layout = layout_of(kernel->cpu->isa, &kernel->step);
    size_t bytes = sizeof(ig_product_scratch) + table_pointers(&layout) * sizeof(char *) +
                   patch_bytes(&layout);
    if (!layout.panels->multiply_squares) return bytes;
    return bytes + layout.panels->square_scratch_bytes(layout.taps, layout.channels);
}

static const float *panels_from(const conv_job *conv, int64_t col)
{
    const conv_layout *layout = &conv->layout;
    return conv->packed + layout->zero_floats + col / layout->panel.width * layout->panel_floats;
}

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const conv_job *conv = (const conv_job *)job;
    const conv_layout *layout = &conv->layout;
    ig_product_scratch *scratch = worker->scratch;
    const char **table = (const char **)(scratch + 1);
    char *patches = (char *)(table + table_pointers(layout));

    int64_t bundle = 0;
    ig_block block = ig_grid_block(&conv->product.grid, task, &bundle);
    int64_t first = bundle * conv->bundled, count = ig_min(conv->bundled, layout->groups - first);
    ig_factors factors = {.taps = ig_fill_taps(&conv->geometry, block.row, block.size.rows,
                                               (const char *)conv->packed, patches, table),
                          .step = 1,
                          .row = block.row,
                          .square_scratch = patches + patch_bytes(layout)};
    const float *panels = panels_from(conv, block.col);
    const ig_extent size = block.size;
    block.col += first * layout->filters;
    block.size.cols *= count;
    ig_destination whole = ig_begin_block(&conv->matrix, block, scratch->block);
    if (layout->scale_floats) {
        whole.scales = conv->packed + layout->scales_at + block.col;
        whole.biases = whole.scales + layout->scale_floats;
    }
    ig_destination part = whole;
    for (int64_t group = first; group < first + count; group++) {
        factors.first = group * layout->channels;
        factors.packed = panels + group * layout->group_floats;
        ig_move_destination(&part, &whole, 0, (group - first) * layout->filters);
        ig_multiply_block(&conv->product, &factors, size, part, scratch);
    }
    ig_end_block(&conv->matrix, block, scratch->block, worker);
}

static void multiply_narrow(const conv_job *conv, ig_block block, const char *pixels,
                            const ig_worker *worker)
{
    ig_product_scratch *scratch = worker->scratch;
    ig_narrow_block narrow = {
        (const float *)pixels, panels_from(conv, 0),
        block.size.rows,       conv->layout.channels,
        conv->layout.filters,  ig_begin_block(&conv->matrix, block, scratch->block)};
    conv->matrix.job.kernel->cpu->isa->narrow(&narrow);
    ig_end_block(&conv->matrix, block, scratch->block, worker);
}

static void run_narrow(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const conv_job *conv = (const conv_job *)job;
    ig_block block = ig_grid_block(&conv->product.grid, task, NULL);
    multiply_narrow(conv, block, conv->geometry.x + block.row * conv->geometry.pixel_bytes, worker);
}

int64_t ig_conv_block_rows(const ig_job *job)
{
    return ((const conv_job *)job)->product.grid.block.rows;
}

void ig_conv_of_band(const ig_job *job, ig_band band, const ig_worker *worker)
{
    const conv_job *conv = (const conv_job *)job;
    const ig_grid *grid = &conv->product.grid;
    if (conv->is_narrow) {
        multiply_narrow(conv, (ig_block){band.first, 0, {band.count, grid->matrix.cols}},
                        band.pixels, worker);
        return;
    }
    ig_product_scratch *scratch = worker->scratch;
    const char **table = (const char **)(scratch + 1);
    ig_fill_evenly(table, band.count, band.pixels, band.stride);
    for (int64_t col = 0; col < grid->matrix.cols; col += grid->block.cols) {
        ig_block block = {
            band.first, col, {band.count, ig_min(grid->block.cols, grid->matrix.cols - col)}};
        ig_factors factors = {
            .taps = {table, band.count, 1}, .step = 1, .packed = panels_from(conv, col)};
        if (col == 0) factors.wanted_next = band.wanted_next;
        ig_multiply_block(&conv->product, &factors, block.size,
                          ig_begin_block(&conv->matrix, block, scratch->block), scratch);
        ig_end_block(&conv->matrix, block, scratch->block, worker);
    }
}

static bool is_narrow(const conv_job *conv, const ig_isa *isa)
{
    const conv_layout *layout = &conv->layout;
    const ig_matrix_job *sink = &conv->matrix;
    return !layout->words && layout->groups == 1 && layout->channels > 0 &&
           layout->panel.width == isa->lanes &&
           ig_max(layout->channels, layout->filters) <= isa->lanes / 2 &&
           ig_reads_end_to_end(&conv->geometry, sink->job.output.dims[0]) &&
           (!sink->is_direct || ig_rows_lie_end_to_end(sink));
}

static void bind(ig_job *job, const ig_operands *operands)
{
    conv_job *conv = (conv_job *)job;
    const ig_step *step = &job->kernel->step;
    const conv_layout *layout = &conv->layout;
    conv->layout = layout_of(job->kernel->cpu->isa, step);
    conv->packed = operands->packed;
    ig_tensor x = ig_bind_words(job, &conv->widening, operands);
    conv->geometry =
        ig_make_geometry(&step->node->conv.window, &x, &job->output, operands->dim_values);
    ig_bind_sink(&conv->matrix);

    int64_t pixels_read = 1;
    for (int i = 0; i < IG_MAX_SPATIAL; i++)
        pixels_read *= ig_min(conv->geometry.axes[i].taps, conv->geometry.axes[i].stride);
    int64_t joined = layout->may_join ? ig_join_taps(&conv->geometry) : 1;
    ig_product_shape shape = {.repeats = layout->groups,
                              .size = {conv->matrix.matrix.rows, layout->filters},
                              .taps = layout->taps / joined,
                              .depth = layout->channels * joined,
                              .row_floats = layout->channels * pixels_read,
                              .most_rows = table_pointers(layout) / layout->taps,
                              .is_packed = true,
                              .is_direct = conv->matrix.is_direct,
                              .zero_share = step->node->conv.added_zeroes,
                              .panels = layout->panels,
                              .panel = layout->panel};
    conv->product = ig_plan_product(job, &shape);
    const ig_grid *grid = &conv->product.grid;
    conv->is_narrow = is_narrow(conv, job->kernel->cpu->isa);
    if (conv->is_narrow) conv->product.grid.block.rows = NARROW_BLOCK_ROWS;
    bool has_whole_groups = grid->block.cols >= layout->filters;
    conv->bundled = has_whole_groups ? ig_max(1, BUNDLED_FILTERS / layout->filters) : 1;
    job->task_count = ig_ceil_div(layout->groups, conv->bundled) * ig_grid_count(grid);
    job->run = conv->is_narrow ? run_narrow : run;
}

const ig_family ig_conv_family = {.name = "implicit gemm",
                                  .job_bytes = sizeof(conv_job),
                                  .packed_bytes = packed_bytes,
                                  .pack = pack,
                                  .scratch_bytes = scratch_bytes,
                                  .shared_bytes = ig_widened_bytes,
                                  .bind = bind};
