/* Segmenting a volume. One that fits a window is labelled on the device. For a larger one the host
 * cuts and blends windows while the device runs the next. */
#include "side_step.h"
#include "windows.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WINDOWS_IN_FLIGHT = 2 };

static void make_pre(sketch *s, const void *unused)
{
    (void)unused;
    const vision_model *model = &s->vision->model;
    ingot_shape shape = {5,
                         {model->input.shape.dims[0], model->axes.channels, model->size[DEPTH],
                          model->size[HEIGHT], model->size[WIDTH]}};
    ingot_tensor *x =
        ingot_add_input(s->net, &(ingot_tensor_info){"window", INGOT_FLOAT32, shape, {NULL}});
    if (!is_float(model->input.dtype)) x = ingot_add_unary(s->net, INGOT_ROUND, x);
    ingot_network_add_output(
        s->net, "input",
        ingot_add_cast(s->net, ig_vision_to_input_order(s, x), model->input.dtype));
}

/* FP32 [1, channels, depth, height, width]; one channel is its probability less the threshold. */
static ingot_tensor *window_scores(sketch *s, size_t output)
{
    ingot_tensor *x = ig_vision_add_source(s, output, (source_form){.one_frame = true});
    x = as_float(s, ig_vision_channels_first(s, x));
    if (s->vision->mask_axes.channels > 1) return x;
    return apply(s, ig_vision_by_score_kind(s, ig_vision_all_probabilities(s, x), x, sigmoid(s, x)),
                 INGOT_SUB, number(s, s->from->options->mask_threshold));
}

static void make_scores(sketch *s, const void *output)
{
    ingot_network_add_output(s->net, "scores", window_scores(s, *(const size_t *)output));
}

static void make_labels(sketch *s, const void *output)
{
    ingot_tensor *x = window_scores(s, *(const size_t *)output);
    x = s->vision->mask_axes.channels > 1 ? ingot_add_argmax(s->net, x, 1)
                                          : apply(s, x, INGOT_GREATER, number(s, 0));
    ingot_network_add_output(s->net, "labels", ingot_add_cast(s->net, x, INGOT_UINT8));
}

static void choose_intensity(ingot_vision *vision, const ingot_vision_options *options)
{
    static const char *const texts[] = {"the volume's range becomes 0 to 1",
                                        "z-scores over the volume", "as they are"};
    bool normalised = sets_normalisation(options);
    ingot_intensity custom = normalised ? INGOT_INTENSITY_AS_IS : INGOT_INTENSITY_MIN_MAX;
    vision->volume.intensity = options->has_intensity ? options->intensity : custom;
    vision->volume.scale = (options->scale != 0 ? options->scale : 1) / options->std[0];
    vision->volume.shift = -options->mean[0] / options->std[0];
    vision->volume.overlap = options->overlap;
    ig_vision_assume(vision, "intensities: %s (%s)", texts[vision->volume.intensity],
                     origin(options->has_intensity || normalised, false));
    if (normalised)
        ig_vision_assume(vision, "values: intensity * %g + %g (as set)", vision->volume.scale,
                         vision->volume.shift + 0.0);
    ig_vision_assume(vision, "windows: overlapping by at least %g%%, where the volume is larger",
                     100 * options->overlap);
}

ingot_status ig_vision_set_up_volumes(ingot_vision *vision, const setting *from, ingot_error *error)
{
    const vision_model *model = &vision->model;
    size_t output;
    choose_intensity(vision, from->options);
    TRY(ig_vision_find_mask(vision, from, &output, error));
    const model_tensor *mask = &model->outputs[output];
    bool fits = is_float(mask->dtype);
    for (int side = 0; side < 3; side++)
        fits = fits && mask->shape.dims[side_axis(&vision->mask_axes, side)] == model->size[side];
    if (!fits)
        return UNSUPPORTED(error, "output '%s' is %s %s, but windows need a score for each voxel",
                           mask->name, ingot_dtype_name(mask->dtype),
                           ig_vision_shape_text(&mask->shape).text);
    TRY(ig_vision_build_step(vision, from, &vision->pre, make_pre, NULL, error));
    TRY(ig_vision_build_step(vision, from, &vision->post, make_labels, &output, error));
    return ig_vision_build_step(vision, from, &vision->volume.scores, make_scores, &output, error);
}

/* ---- Running ---- */

typedef struct {
    double scale, shift;
} linear_map;

typedef struct {
    ingot_vision *vision;
    const ingot_volume *volume;
    uint8_t *labels;
    size_t voxels, window_voxels, window_count;
    window_grid grid;
    window_blend blend;
    linear_map *maps; /* for each channel */
    ingot_stage_times times;
} volume_job;

static double milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static linear_map range_map(const float *voxels, size_t count)
{
    float low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(voxels[i])) continue;
        if (voxels[i] < low) low = voxels[i];
        if (voxels[i] > high) high = voxels[i];
    }
    if (high <= low) return (linear_map){0, 0};
    return (linear_map){1 / ((double)high - low), -low / ((double)high - low)};
}

static linear_map z_score_map(const float *voxels, size_t count)
{
    double finite = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        finite += isfinite(voxels[i]) ? 1 : 0;
        sum += isfinite(voxels[i]) ? voxels[i] : 0;
    }
    double mean = sum / fmax(finite, 1);
    for (size_t i = 0; i < count; i++)
        squares += isfinite(voxels[i]) ? (voxels[i] - mean) * (voxels[i] - mean) : 0;
    double scale = squares > 0 ? sqrt(finite / squares) : 0;
    return (linear_map){scale, -mean * scale};
}

static linear_map channel_map(const ingot_vision *vision, const float *voxels, size_t count)
{
    linear_map map = {1, 0};
    if (vision->volume.intensity == INGOT_INTENSITY_MIN_MAX) map = range_map(voxels, count);
    if (vision->volume.intensity == INGOT_INTENSITY_Z_SCORE) map = z_score_map(voxels, count);
    return (linear_map){map.scale * vision->volume.scale,
                        map.shift * vision->volume.scale + vision->volume.shift};
}

/* Windows go across, then down, then deeper. */
static void find_start(const window_grid *grid, size_t index, int start[3])
{
    for (int side = 0; side < 3; side++) {
        start[side] = ig_vision_window_start(grid, side, (int)(index % (size_t)grid->counts[side]));
        index /= (size_t)grid->counts[side];
    }
}

static ingot_status enqueue_pre(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    TRY(ingot_context_bind_input(vision->pre.context, 0, slot->pixels.device,
                                 slot->pixels.device_bytes, INGOT_MEMORY_DEVICE, error));
    return ingot_context_enqueue(vision->pre.context, vision->stream, error);
}

static ingot_status enqueue_step(ingot_vision *vision, const side_step *step, batch_slot *slot,
                                 ingot_error *error)
{
    TRY(ig_vision_bind_sources(vision, step, 0, error));
    TRY(ingot_context_bind_output(step->context, 0, slot->results.device, slot->result_bytes,
                                  INGOT_MEMORY_DEVICE, error));
    return ingot_context_enqueue(step->context, vision->post_stream, error);
}

static ingot_status enqueue_labels(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    return enqueue_step(vision, &vision->post, slot, error);
}

static ingot_status enqueue_scores(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    return enqueue_step(vision, &vision->volume.scores, slot, error);
}

static ingot_status send_window(volume_job *job, size_t index, ingot_error *error)
{
    ingot_vision *vision = job->vision;
    batch_slot *slot = &vision->slots[index % WINDOWS_IN_FLIGHT];
    size_t channels = (size_t)job->volume->channels;
    size_t used = channels * job->window_voxels * sizeof(float), bytes = used * vision->info.batch;
    TRY(ig_vision_reserve(vision, &slot->pixels, bytes, bytes, error));
    double began = milliseconds_now();
    int start[3];
    find_start(&job->grid, index, start);
    for (size_t c = 0; c < channels; c++)
        ig_vision_cut_window(&job->grid, start, job->volume->voxels + c * job->voxels,
                             job->maps[c].scale, job->maps[c].shift,
                             (float *)slot->pixels.host + c * job->window_voxels);
    memset(slot->pixels.host + used, 0, bytes - used); /* the rest of a fixed batch */
    job->times.pre += milliseconds_now() - began;

    TRY(ig_vision_mark(vision, slot, UPLOAD_START, error));
    TRY(ingot_stream_copy(vision->device, vision->upload_stream, slot->pixels.device,
                          slot->pixels.host, bytes, INGOT_COPY_TO_DEVICE, error));
    bool blended = job->window_count > 1;
    slot->result_bytes = job->window_voxels * (blended ? job->blend.channels * sizeof(float) : 1);
    return ig_vision_enqueue_slot(vision, slot, enqueue_pre,
                                  blended ? enqueue_scores : enqueue_labels, error);
}

static ingot_status receive_window(volume_job *job, size_t index, ingot_error *error)
{
    const batch_slot *slot = &job->vision->slots[index % WINDOWS_IN_FLIGHT];
    TRY(ig_vision_await_slot(job->vision, slot, &job->times, error));
    double began = milliseconds_now();
    int start[3];
    find_start(&job->grid, index, start);
    if (job->window_count == 1) {
        ig_vision_paste_labels(&job->grid, start, slot->results.host, job->labels);
    } else {
        ig_vision_finish_slices(&job->blend, start[DEPTH], job->labels);
        ig_vision_blend_window(&job->blend, start, (const float *)slot->results.host);
        if (index + 1 == job->window_count)
            ig_vision_finish_slices(&job->blend, job->volume->depth, job->labels);
    }
    job->times.post += milliseconds_now() - began;
    return INGOT_OK;
}

static ingot_status run_windows(volume_job *job, ingot_progress_fn progress, void *user,
                                ingot_error *error)
{
    ingot_vision *vision = job->vision;
    size_t channels = (size_t)job->volume->channels, ahead = vision->gpu ? WINDOWS_IN_FLIGHT : 1;
    if (!(job->maps = calloc(channels, sizeof *job->maps))) return NO_MEMORY(error);
    double began = milliseconds_now();
    for (size_t c = 0; c < channels; c++)
        job->maps[c] = channel_map(vision, job->volume->voxels + c * job->voxels, job->voxels);
    job->times.pre = milliseconds_now() - began;
    if (job->window_count > 1)
        TRY(ig_vision_start_blend(&job->blend, &job->grid, (size_t)vision->mask_axes.channels,
                                  error));
    for (size_t done = 0, sent = 0;; done++) {
        if (progress && !progress(user, "segmenting", done, job->window_count))
            return FAIL(error, INGOT_CANCELLED, "the segmentation was cancelled");
        if (done == job->window_count) return INGOT_OK;
        for (; sent < job->window_count && sent < done + ahead; sent++)
            TRY(send_window(job, sent, error));
        TRY(receive_window(job, done, error));
    }
}

static ingot_status check_volume(const ingot_vision *vision, const ingot_volume *volume,
                                 ingot_error *error)
{
    if (vision->task) return INVALID(error, "this ingot_vision takes frames, not volumes");
    if (!volume->voxels) return INVALID(error, "the volume's voxels are NULL");
    const int size[] = {volume->width, volume->height, volume->depth};
    for (size_t side = 0; side < COUNT(size); side++)
        if (size[side] < 1 || size[side] > INGOT_MAX_FRAME_SIDE)
            return INVALID(error, "the volume is %dx%dx%d, but each side must be from 1 to %d",
                           size[WIDTH], size[HEIGHT], size[DEPTH], INGOT_MAX_FRAME_SIDE);
    if (volume->channels == vision->model.axes.channels) return INGOT_OK;
    return INVALID(error, "the volume has %d channels, but the model takes %d", volume->channels,
                   vision->model.axes.channels);
}

static size_t product(const int sides[3])
{
    return (size_t)sides[WIDTH] * (size_t)sides[HEIGHT] * (size_t)sides[DEPTH];
}

ingot_status ingot_vision_run_volume(ingot_vision *vision, const ingot_volume *volume,
                                     uint8_t *labels, ingot_progress_fn progress, void *user,
                                     ingot_stage_times *times, ingot_error *error)
{
    REQUIRE(error, vision);
    REQUIRE(error, volume);
    REQUIRE(error, labels);
    TRY(check_volume(vision, volume, error));
    volume_job job = {.vision = vision, .volume = volume, .labels = labels};
    job.grid = ig_vision_window_grid(volume, vision->model.size, vision->volume.overlap);
    job.voxels = product(job.grid.size);
    job.window_voxels = product(job.grid.window);
    job.window_count = product(job.grid.counts);
    ingot_status status = run_windows(&job, progress, user, error);
    ig_vision_drain(vision);
    ig_vision_free_blend(&job.blend);
    free(job.maps);
    if (times) *times = job.times;
    return status;
}
