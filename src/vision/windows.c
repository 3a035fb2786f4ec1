#include "windows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

window_grid ig_vision_window_grid(const ingot_volume *volume, const int window[3], float overlap)
{
    window_grid grid = {.size = {volume->width, volume->height, volume->depth}};
    for (int side = 0; side < 3; side++) {
        int step = (int)fmaxf(1, (float)window[side] * (1 - overlap));
        int beyond = grid.size[side] - window[side];
        grid.window[side] = window[side];
        grid.counts[side] = beyond > 0 ? (beyond + step - 1) / step + 1 : 1;
    }
    return grid;
}

int ig_vision_window_start(const window_grid *grid, int side, int index)
{
    int64_t beyond = grid->size[side] - grid->window[side];
    return (int)(beyond <= 0 ? beyond / 2 : beyond * index / (grid->counts[side] - 1));
}

/* A row of what a window and the volume have in common. */
typedef struct {
    int y, z;                    /* in the volume */
    int x, length;               /* the same for all rows */
    size_t in_volume, in_window; /* of its first voxel */
} shared_row;

static int at_least_0(int value)
{
    return value > 0 ? value : 0;
}

static int extent(const window_grid *grid, int side)
{
    return grid->size[side] < grid->window[side] ? grid->size[side] : grid->window[side];
}

static int row_count(const window_grid *grid)
{
    return extent(grid, HEIGHT) * extent(grid, DEPTH);
}

static size_t offset_in(const int size[3], int x, int y, int z)
{
    return ((size_t)z * (size_t)size[HEIGHT] + (size_t)y) * (size_t)size[WIDTH] + (size_t)x;
}

static shared_row row_at(const window_grid *grid, const int start[3], int index)
{
    shared_row row = {.y = at_least_0(start[HEIGHT]) + index % extent(grid, HEIGHT),
                      .z = at_least_0(start[DEPTH]) + index / extent(grid, HEIGHT),
                      .x = at_least_0(start[WIDTH]),
                      .length = extent(grid, WIDTH)};
    row.in_volume = offset_in(grid->size, row.x, row.y, row.z);
    row.in_window =
        offset_in(grid->window, row.x - start[WIDTH], row.y - start[HEIGHT], row.z - start[DEPTH]);
    return row;
}

static size_t window_voxels(const window_grid *grid)
{
    return offset_in(grid->window, 0, 0, grid->window[DEPTH]);
}

void ig_vision_cut_window(const window_grid *grid, const int start[3], const float *channel,
                          double scale, double shift, float *window)
{
    if ((size_t)row_count(grid) * (size_t)extent(grid, WIDTH) < window_voxels(grid))
        memset(window, 0, window_voxels(grid) * sizeof *window);
    for (int i = 0; i < row_count(grid); i++) {
        shared_row row = row_at(grid, start, i);
        const float *from = channel + row.in_volume;
        float *to = window + row.in_window;
        for (int x = 0; x < row.length; x++)
            to[x] = isfinite(from[x]) ? (float)(from[x] * scale + shift) : 0;
    }
}

void ig_vision_paste_labels(const window_grid *grid, const int start[3], const uint8_t *window,
                            uint8_t *labels)
{
    for (int i = 0; i < row_count(grid); i++) {
        shared_row row = row_at(grid, start, i);
        memcpy(labels + row.in_volume, window + row.in_window, (size_t)row.length);
    }
}

static size_t row_floats(const window_blend *blend)
{
    return blend->channels * (size_t)blend->grid->size[WIDTH];
}

static float *sums_of_row(const window_blend *blend, int y, int z)
{
    size_t row = (size_t)(z % blend->slices) * (size_t)blend->grid->size[HEIGHT] + (size_t)y;
    return blend->sums + row * row_floats(blend);
}

ingot_status ig_vision_start_blend(window_blend *blend, const window_grid *grid, size_t channels,
                                   ingot_error *error)
{
    *blend = (window_blend){.grid = grid, .channels = channels, .slices = extent(grid, DEPTH)};
    blend->sums = calloc((size_t)blend->slices * (size_t)grid->size[HEIGHT],
                         row_floats(blend) * sizeof *blend->sums);
    if (!blend->sums) return NO_MEMORY(error);
    /* A model sees least around a window's faces, so a bell of an eighth of the side weighs it. */
    for (int side = 0; side < 3; side++) {
        int count = grid->window[side];
        float *weights = blend->weights[side] = malloc((size_t)count * sizeof *weights);
        if (!weights) return NO_MEMORY(error);
        for (int i = 0; i < count; i++) {
            double deviations = (i + 0.5 - count / 2.0) / (count / 8.0);
            weights[i] = (float)exp(-deviations * deviations / 2);
        }
    }
    return INGOT_OK;
}

void ig_vision_blend_window(window_blend *blend, const int start[3], const float *scores)
{
    const window_grid *grid = blend->grid;
    for (int i = 0; i < row_count(grid); i++) {
        shared_row row = row_at(grid, start, i);
        const float *weights = blend->weights[WIDTH] + (row.x - start[WIDTH]);
        float weight = blend->weights[HEIGHT][row.y - start[HEIGHT]] *
                       blend->weights[DEPTH][row.z - start[DEPTH]];
        for (size_t c = 0; c < blend->channels; c++) {
            const float *from = scores + c * window_voxels(grid) + row.in_window;
            float *to = sums_of_row(blend, row.y, row.z) + c * (size_t)grid->size[WIDTH] + row.x;
            for (int x = 0; x < row.length; x++) to[x] += weight * weights[x] * from[x];
        }
    }
}

/* The first channel's sums become the best so far. */
static void label_row(float *sums, size_t channels, size_t width, uint8_t *labels)
{
    for (size_t x = 0; x < width; x++) labels[x] = channels == 1 && sums[x] > 0;
    for (size_t c = 1; c < channels; c++) {
        for (size_t x = 0; x < width; x++) {
            float sum = sums[c * width + x];
            if (isnan(sum) || sum <= sums[x]) continue;
            sums[x] = sum;
            labels[x] = (uint8_t)c;
        }
    }
}

void ig_vision_finish_slices(window_blend *blend, int end, uint8_t *labels)
{
    const int *size = blend->grid->size;
    for (; blend->finished < end; blend->finished++) {
        for (int y = 0; y < size[HEIGHT]; y++) {
            float *sums = sums_of_row(blend, y, blend->finished);
            label_row(sums, blend->channels, (size_t)size[WIDTH],
                      labels + offset_in(size, 0, y, blend->finished));
            memset(sums, 0, row_floats(blend) * sizeof *sums);
        }
    }
}

void ig_vision_free_blend(window_blend *blend)
{
    free(blend->sums);
    for (int side = 0; side < 3; side++) free(blend->weights[side]);
}
