/* Covering a volume with windows, on the host. Sizes and positions are width, height, depth. */
#ifndef IG_VISION_WINDOWS_H
#define IG_VISION_WINDOWS_H

#include "state.h"

typedef struct {
    int size[3], window[3], counts[3];
} window_grid;

window_grid ig_vision_window_grid(const ingot_volume *volume, const int window[3], float overlap);
/* Evenly spread. It is negative where the window is the larger, so that the volume is centred. */
int ig_vision_window_start(const window_grid *grid, int side, int index);

/* Writes one channel of a window as voxel * scale + shift; 0 outside, or where it is not finite. */
void ig_vision_cut_window(const window_grid *grid, const int start[3], const float *channel,
                          double scale, double shift, float *window);
/* For a grid of one window. */
void ig_vision_paste_labels(const window_grid *grid, const int start[3], const uint8_t *window,
                            uint8_t *labels);

/* Weighted sums of the windows' scores, for as many slices as one window has. */
typedef struct {
    const window_grid *grid;
    size_t channels;
    int slices, finished;
    float *sums; /* [slices][height][channels][width], with slice z at z % slices */
    float *weights[3];
} window_blend;

ingot_status ig_vision_start_blend(window_blend *blend, const window_grid *grid, size_t channels,
                                   ingot_error *error);
/* `scores` is [channels][depth][height][width]. */
void ig_vision_blend_window(window_blend *blend, const int start[3], const float *scores);
/* Labels the slices before `end`: the best channel, or for one channel whether it is over 0. */
void ig_vision_finish_slices(window_blend *blend, int end, uint8_t *labels);
void ig_vision_free_blend(window_blend *blend);

#endif
