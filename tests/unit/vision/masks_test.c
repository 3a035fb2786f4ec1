/* Masks of frames and of volumes, and labels. */
#include "unit/vision/support.h"

static void make_identity(fixture *f, ingot_shape shape)
{
    ingot_tensor *x = begin_model(f, INGOT_FLOAT32, shape);
    ingot_network_add_output(f->network, "y", x);
}

static int stripe_at(ingot_frame frame, int x, int y)
{
    return (x * 4 / frame.width + y * 2 / frame.height) % 3;
}

/* The identity's best channel is the brightest colour. */
static void expect_stripes(fixture *f)
{
    uint8_t pixels[3][24 * 24 * 3] = {0};
    const ingot_frame frames[] = {{pixels[0], .width = 16, .height = 8},
                                  {pixels[1], .width = 12, .height = 24},
                                  {pixels[2], .width = 8, .height = 8}};
    for (int n = 0; n < 3; n++)
        for (int i = 0; i < frames[n].width * frames[n].height; i++)
            pixels[n][3 * i + stripe_at(frames[n], i % frames[n].width, i / frames[n].width)] = 255;
    OK(create(f, INGOT_TASK_SEGMENT));
    const ingot_vision_result *result;
    OK(ingot_vision_run(f->vision, frames, 3, &result, &err));
    for (int n = 0; n < 3; n++)
        for (int i = 0; i < frames[n].width * frames[n].height; i++)
            assert_int_equal(result->frames[n]->mask[i],
                             stripe_at(frames[n], i % frames[n].width, i / frames[n].width));
}

static void masks_have_the_frames_sizes(void **state)
{
    fixture *f = *state;
    make_identity(f, SHAPE(2, 3, 16, 16));
    expect_stripes(f);
    assert_int_equal(ingot_vision_get_info(f->vision)->class_count, 3);
    OK(ingot_vision_options_set_fit(f->options, INGOT_FIT_LETTERBOX, &err));
    expect_stripes(f);

    make_identity(f, SHAPE(ANY, ANY, ANY, 3));
    add_metadata(f, "stride", "4");
    OK(ingot_vision_options_set_size(f->options, 16, 16, 0, &err));
    expect_stripes(f);
    OK(ingot_vision_options_set_fit(f->options, INGOT_FIT_CROP, &err));
    FAILS(create(f, INGOT_TASK_SEGMENT), INGOT_INVALID_ARGUMENT, "set the fit");
}

/* Post-processing takes far longer than this model, whose next run must not overwrite its input. */
static void expect_each_frames_own_mask(fixture *f)
{
    enum { SIDE = 96, PIXELS = SIDE * SIDE, FRAMES = 40, COLOURS = 3 };
    static uint8_t pixels[COLOURS][PIXELS * 3];
    for (int i = 0; i < COLOURS * PIXELS; i++) pixels[i % COLOURS][i] = 255;
    ingot_frame frames[FRAMES];
    for (int n = 0; n < FRAMES; n++)
        frames[n] = (ingot_frame){pixels[n * n / 2 % 7 % COLOURS], .width = SIDE, .height = SIDE};
    OK(create(f, INGOT_TASK_SEGMENT));
    const ingot_vision_result *result;
    OK(ingot_vision_run(f->vision, frames, FRAMES, &result, &err));
    for (int n = 0; n < FRAMES; n++)
        for (int i = 0; i < PIXELS; i++)
            assert_ptr_equal(pixels[result->frames[n]->mask[i]], frames[n].data);
}

static void batches_in_flight_keep_their_own_outputs(void **state)
{
    fixture *f = *state;
    make_identity(f, SHAPE(4, 3, 8, 8));
    expect_each_frames_own_mask(f);

    make_identity(f, SHAPE(4, 3, ANY, ANY));
    add_metadata(f, "stride", "4");
    OK(ingot_vision_options_set_fit(f->options, INGOT_FIT_LETTERBOX, &err));
    OK(ingot_vision_options_set_size(f->options, 8, 8, 0, &err));
    expect_each_frames_own_mask(f);
}

static void class_numbers_are_not_interpolated(void **state)
{
    fixture *f = *state;
    ingot_tensor *x = begin_model(f, INGOT_FLOAT32, SHAPE(1, 3, 16, 16));
    ingot_network_add_output(
        f->network, "y",
        ingot_add_reshape(f->network, ingot_add_argmax(f->network, x, 1), &SHAPE(1, 16, 16)));
    OK(ingot_vision_options_set_fit(f->options, INGOT_FIT_LETTERBOX, &err));
    expect_stripes(f);
}

static void expect_mask(fixture *f, const float values[4], const char *wanted)
{
    begin_model(f, INGOT_FLOAT32, SHAPE(1, 3, 8, 8));
    add_fixed_output(f, "y", INGOT_FLOAT32, SHAPE(1, 1, 2, 2), values);
    OK(create(f, INGOT_TASK_SEGMENT));
    assert_memory_equal(run_one(f, black_frame(2, 2))->mask, wanted, 4);
}

static void one_channel_is_thresholded(void **state)
{
    fixture *f = *state;
    const float probabilities[] = {0, 0.3F, 0.6F, 1}, logits[] = {-2, 0.3F, -0.1F, 5};
    expect_mask(f, probabilities, "\0\0\1\1");
    expect_mask(f, logits, "\0\1\0\1");
    OK(ingot_vision_options_set_score_kind(f->options, INGOT_SCORES_LOGITS, &err));
    OK(ingot_vision_options_set_mask_threshold(f->options, 0.7F, &err));
    expect_mask(f, (float[]){0, 0.8F, 0.9F, 1}, "\0\0\1\1");
}

static void what_is_no_mask_is_refused(void **state)
{
    fixture *f = *state;
    const struct {
        ingot_shape shape;
        const char *words;
    } cases[] = {{SHAPE(1, 257, 2, 2), "257 classes"},
                 {SHAPE(1, 100, 1, 1), "hold no mask"},
                 {SHAPE(1, 100, 7), "hold no mask"}};
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        begin_model(f, INGOT_FLOAT32, SHAPE(1, 3, 8, 8));
        add_fixed_output(f, "y", INGOT_FLOAT32, cases[i].shape, NULL);
        FAILS(create(f, INGOT_TASK_SEGMENT), INGOT_UNSUPPORTED, cases[i].words);
    }
    FAILS(create(f, INGOT_TASK_CLASSIFY), INGOT_UNSUPPORTED, "hold no class scores");
    FAILS(create(f, INGOT_TASK_SEGMENT_VOLUME), INGOT_UNSUPPORTED, "volumes need");

    begin_model(f, INGOT_FLOAT32, SHAPE(1, 3, 8, 8));
    add_fixed_output(f, "y", INGOT_INT64, SHAPE(1, 2, 2), (float[]){0, 256, 1, 2});
    OK(create(f, INGOT_TASK_SEGMENT));
    ingot_frame frame = black_frame(2, 2);
    const ingot_vision_result *result;
    FAILS(ingot_vision_run(f->vision, &frame, 1, &result, &err), INGOT_UNSUPPORTED, "0 to 255");
}

static void labels_are_probabilities(void **state)
{
    fixture *f = *state;
    const float rows[2][3] = {{0.2F, 0.7F, 0.1F}, {logf(2) + 3, logf(7) + 3, 3}};
    begin_model(f, INGOT_FLOAT32, SHAPE(2, 3, 8, 8));
    add_fixed_output(f, "y", INGOT_FLOAT32, SHAPE(2, 3, 1, 1), *rows);
    OK(create(f, INGOT_TASK_CLASSIFY));
    const ingot_vision_result *result;
    OK(ingot_vision_run(f->vision, (ingot_frame[]){black_frame(2, 2), black_frame(3, 9)}, 2,
                        &result, &err));
    for (int n = 0; n < 2; n++) {
        assert_int_equal(result->frames[n]->label_count, 3);
        for (int i = 0; i < 3; i++) {
            ingot_label label = result->frames[n]->labels[i];
            assert_int_equal(label.class_id, ((int[]){1, 0, 2}[i]));
            assert_near(label.score, rows[0][label.class_id], 1e-4);
        }
    }
}

typedef struct {
    size_t calls, total, cancel_at;
} progress_count;

static bool count_progress(void *user, const char *stage, size_t done, size_t total)
{
    (void)stage;
    progress_count *count = user;
    assert_int_equal(done, count->calls++);
    count->total = total;
    return count->calls != count->cancel_at;
}

enum { MOST_VOXELS = 9 * 7 * 11 };

static void windows_cover_volumes_of_any_size(void **state)
{
    fixture *f = *state;
    static float voxels[3 * MOST_VOXELS];
    uint8_t labels[MOST_VOXELS];
    const int cases[][4] = {
        {4, 5, 6, 1}, {1, 2, 3, 1}, {9, 7, 11, 18}, {2, 5, 11, 3}, {9, 3, 6, 3}};
    OK(ingot_vision_options_set_intensity(f->options, INGOT_INTENSITY_AS_IS, &err));
    for (int channels_last = 0; channels_last < 2; channels_last++) {
        make_identity(f, channels_last ? SHAPE(2, 6, 5, 4, 3) : SHAPE(ANY, 3, 4, 5, 6));
        OK(create(f, INGOT_TASK_SEGMENT_VOLUME));
        for (size_t i = 0; i < IG_COUNT(cases); i++) {
            ingot_volume volume = {voxels, 3, cases[i][0], cases[i][1], cases[i][2]};
            int count = volume.depth * volume.height * volume.width;
            for (int k = 0; k < 3 * count; k++)
                voxels[k] = k % count * 5 % 7 % 3 == k / count ? -1 : -2;
            progress_count progress = {0};
            OK(ingot_vision_run_volume(f->vision, &volume, labels, count_progress, &progress, NULL,
                                       &err));
            for (int k = 0; k < count; k++) assert_int_equal(labels[k], k * 5 % 7 % 3);
            if (!channels_last) assert_int_equal(progress.total, cases[i][3]);
            assert_int_equal(progress.calls, progress.total + 1);
        }
    }
    ingot_volume volume = {voxels, 3, 9, 7, 11};
    FAILS(ingot_vision_run_volume(f->vision, &volume, labels, count_progress,
                                  &(progress_count){.cancel_at = 3}, NULL, &err),
          INGOT_CANCELLED, "cancelled");
    volume.channels = 1;
    FAILS(ingot_vision_run_volume(f->vision, &volume, labels, NULL, NULL, NULL, &err),
          INGOT_INVALID_ARGUMENT, "the model takes 3");
}

static void expect_line(fixture *f, const float *line, int length, const char *wanted)
{
    uint8_t labels[16];
    OK(create(f, INGOT_TASK_SEGMENT_VOLUME));
    OK(ingot_vision_run_volume(f->vision, &(ingot_volume){line, 1, 1, 1, length}, labels, NULL,
                               NULL, NULL, &err));
    assert_memory_equal(labels, wanted, length);
}

static void intensities_are_of_the_whole_volume(void **state)
{
    fixture *f = *state;
    const float line[] = {100, 110, NAN, 140, 160, 200, 100, 100};
    make_identity(f, SHAPE(1, 1, 1, 1, 4));
    expect_line(f, line, 8, "\0\0\0\0\1\1\0\0");
    expect_line(f, line, 2, "\0\1");
    OK(ingot_vision_options_set_score_kind(f->options, INGOT_SCORES_LOGITS, &err));
    OK(ingot_vision_options_set_mean(f->options, (float[]){105, 0, 0}, &err));
    expect_line(f, line, 8, "\0\1\0\1\1\1\0\0");
    OK(ingot_vision_options_set_mean(f->options, (float[]){0, 0, 0}, &err));
    OK(ingot_vision_options_set_intensity(f->options, INGOT_INTENSITY_Z_SCORE, &err));
    expect_line(f, line, 8, "\0\0\0\1\1\1\0\0");
}

static void the_nearer_window_weighs_more(void **state)
{
    fixture *f = *state;
    begin_model(f, INGOT_FLOAT32, SHAPE(1, 1, 1, 1, 4));
    add_fixed_output(f, "y", INGOT_FLOAT32, SHAPE(1, 1, 1, 1, 4), (float[]){0, 0, 1, 1});
    OK(ingot_vision_options_set_overlap(f->options, 0.5F, &err));
    expect_line(f, (float[6]){0}, 6, "\0\0\1\0\1\1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(masks_have_the_frames_sizes),        TEST(batches_in_flight_keep_their_own_outputs),
        TEST(class_numbers_are_not_interpolated), TEST(one_channel_is_thresholded),
        TEST(what_is_no_mask_is_refused),         TEST(labels_are_probabilities),
        TEST(windows_cover_volumes_of_any_size),  TEST(intensities_are_of_the_whole_volume),
        TEST(the_nearer_window_weighs_more),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
