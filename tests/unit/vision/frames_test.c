/* From frames to the model's input, which a classifier of as many classes shows whole. */
#include "unit/vision/support.h"

enum { SIDE = 4, PIXELS = SIDE * SIDE };

static void make_mirror(fixture *f, ingot_dtype dtype, ingot_shape shape)
{
    ingot_tensor *x = begin_model(f, dtype, shape);
    x = ingot_add_reshape(f->network, ingot_add_cast(f->network, x, INGOT_FLOAT32), &SHAPE(0, -1));
    ingot_network_add_output(f->network, "y", x);
    OK(ingot_vision_options_set_score_kind(f->options, INGOT_SCORES_PROBABILITIES, &err));
    OK(ingot_vision_options_set_top_k(f->options, 3 * PIXELS, &err));
}

static float element(const ingot_frame_result *result, int index)
{
    for (size_t i = 0; i < result->label_count; i++)
        if (result->labels[i].class_id == index) return result->labels[i].score;
    return NAN;
}

static const ingot_frame_result *run_colour(fixture *f, uint8_t red, uint8_t green, uint8_t blue)
{
    OK(create(f, INGOT_TASK_CLASSIFY));
    return run_one(f, (ingot_frame){(uint8_t[]){red, green, blue}, .width = 1, .height = 1});
}

static void values_follow_custom_then_metadata_then_options(void **state)
{
    fixture *f = *state;
    make_mirror(f, INGOT_FLOAT32, SHAPE(1, 3, SIDE, SIDE));
    assert_near(element(run_colour(f, 255, 0, 51), 2 * PIXELS), (0.2 - 0.406) / 0.225, 1e-4);
    assert_assumed(f, "centre crop of 87.5% (assumed)");

    make_mirror(f, INGOT_FLOAT16, SHAPE(1, SIDE, SIDE, 3));
    add_metadata(f, "Image.BitmapPixelFormat", "Bgr8");
    add_metadata(f, "Image.NominalPixelRange", "Normalized_1_1");
    const ingot_frame_result *result = run_colour(f, 255, 0, 51);
    for (int c = 0; c < 3; c++) assert_near(element(result, c), (double[]){-0.6, -1, 1}[c], 1e-3);
    assert_assumed(f, "BGR (from the model's metadata)");

    OK(ingot_vision_options_set_colour_order(f->options, INGOT_PIXELS_RGB, &err));
    OK(ingot_vision_options_set_scale(f->options, 1, &err));
    OK(ingot_vision_options_set_mean(f->options, (float[]){104, 117, 123}, &err));
    assert_near(element(run_colour(f, 255, 0, 51), 2), 51 - 123, 0);
    assert_assumed(f, "byte * 1, minus 104 117 123 (as set)");
}

static void bytes_and_grey_go_in_as_they_are(void **state)
{
    fixture *f = *state;
    make_mirror(f, INGOT_UINT8, SHAPE(1, 1, SIDE, SIDE));
    assert_near(element(run_colour(f, 200, 100, 0), 0), 0.299 * 200 + 0.587 * 100, 0.6);
    OK(ingot_vision_options_set_colour_order(f->options, INGOT_PIXELS_BGR, &err));
    FAILS(create(f, INGOT_TASK_CLASSIFY), INGOT_INVALID_ARGUMENT, "takes one channel");
}

static void each_fit_places_the_frame(void **state)
{
    fixture *f = *state;
    make_mirror(f, INGOT_UINT8, SHAPE(1, 1, SIDE, SIDE));
    uint8_t ramp[4][8];
    for (int i = 0; i < 32; i++) ramp[i / 8][i % 8] = (uint8_t)(i % 8 * 20);
    const struct {
        ingot_fit fit;
        float fraction, rows[2][SIDE];
    } cases[] = {
        {INGOT_FIT_LETTERBOX, 1, {{114, 114, 114, 114}, {10, 50, 90, 130}}},
        {INGOT_FIT_STRETCH, 1, {{10, 50, 90, 130}, {10, 50, 90, 130}}},
        {INGOT_FIT_CROP, 1, {{40, 60, 80, 100}, {40, 60, 80, 100}}},
        {INGOT_FIT_CROP, 0.5F, {{55, 65, 75, 85}, {55, 65, 75, 85}}},
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        OK(ingot_vision_options_set_fit(f->options, cases[i].fit, &err));
        OK(ingot_vision_options_set_crop_fraction(f->options, cases[i].fraction, &err));
        OK(create(f, INGOT_TASK_CLASSIFY));
        const ingot_frame_result *result =
            run_one(f, (ingot_frame){ramp, .width = 8, .height = 4, .format = INGOT_PIXELS_GREY});
        for (int k = 0; k < 2 * SIDE; k++)
            assert_near(element(result, k), cases[i].rows[k / SIDE][k % SIDE], 0);
    }
}

static void make_byte_mirror(fixture *f)
{
    make_mirror(f, INGOT_UINT8, SHAPE(3, 3, SIDE, SIDE));
    OK(ingot_vision_options_set_fit(f->options, INGOT_FIT_STRETCH, &err));
    OK(create(f, INGOT_TASK_CLASSIFY));
}

enum { ROOM = 1024, FORMATS = 5, CHROMA_AT = 512 };

/* Pixel i is grey 10 i, with 70 more red unless the format is grey. NV12 has the full range. */
static ingot_frame paint(uint8_t *bytes, const uint8_t *address, int kind, size_t gap)
{
    static const ingot_pixel_format formats[FORMATS] = {INGOT_PIXELS_RGB, INGOT_PIXELS_BGR,
                                                        INGOT_PIXELS_GREY, INGOT_PIXELS_NV12_FULL,
                                                        INGOT_PIXELS_NV12_FULL};
    size_t size = kind < 2 ? 3 : 1, stride = SIDE * size + gap;
    ingot_frame frame = {address, NULL, SIDE, SIDE, gap ? stride : 0, 0, formats[kind], 0};
    memset(bytes, 0xEE, ROOM);
    for (int i = 0; i < PIXELS; i++) {
        uint8_t *pixel = memset(bytes + i / SIDE * stride + i % SIDE * size, 10 * i, size);
        if (kind != 2) pixel[kind == 1 ? 2 : 0] += kind < 2 ? 70 : 21;
    }
    if (kind == 4) {
        frame.chroma = address + CHROMA_AT;
        frame.chroma_stride = stride + 2;
    }
    uint8_t *chroma = bytes + (kind == 4 ? CHROMA_AT : SIDE * stride);
    for (size_t i = 0; kind > 2 && i < 2 * SIDE; i++)
        chroma[i / SIDE * (stride + (kind == 4 ? 2 : 0)) + i % SIDE] = i % 2 ? 163 : 116;
    return frame;
}

static void formats_strides_and_memories_mix_in_one_run(void **state)
{
    enum { PLACES = 3, GAPS = 3, EACH = FORMATS * GAPS, ALL = PLACES * EACH + 1 };
    static uint8_t pageable[EACH * ROOM];
    fixture *f = *state;
    make_byte_mirror(f);
    void *places[PLACES] = {pageable};
    OK(ingot_pinned_alloc(f->engine, sizeof pageable, &places[1], &err));
    OK(ingot_device_alloc(f->engine, sizeof pageable, &places[2], &err));
    assert_true(ingot_is_pinned(f->engine, places[1], sizeof pageable));
    assert_int_equal(ingot_is_pinned(f->engine, pageable, 1), testing_on("cpu"));
    ingot_frame frames[ALL];
    for (int i = 0; i < ALL; i++) {
        int place = i % PLACES, which = i / PLACES % EACH;
        frames[i] = paint(pageable + which * ROOM, (uint8_t *)places[place] + which * ROOM,
                          which % FORMATS, (size_t[]){0, 3, 50}[which / FORMATS]);
        frames[i].memory = place == 2 ? INGOT_MEMORY_DEVICE : INGOT_MEMORY_HOST;
    }
    memcpy(places[1], pageable, sizeof pageable);
    OK(ingot_device_write(f->engine, places[2], pageable, sizeof pageable, &err));
    const ingot_vision_result *result;
    OK(ingot_vision_run(f->vision, frames, ALL, &result, &err));
    assert_int_equal(result->count, ALL);
    for (int i = 0; i < ALL; i++)
        for (int k = 0; k < 3 * PIXELS; k++)
            assert_near(element(result->frames[i], k),
                        k % PIXELS * 10 +
                            (k < PIXELS && frames[i].format != INGOT_PIXELS_GREY) * 70,
                        frames[i].format == INGOT_PIXELS_NV12_FULL);
    ingot_pinned_free(f->engine, places[1]);
    ingot_device_free(f->engine, places[2]);
}

static void large_frames_arrive_whole(void **state)
{
    enum { LARGE = 2048, BAND = LARGE / SIDE, STRIDE = LARGE + 5 };
    static uint8_t pixels[LARGE][STRIDE];
    fixture *f = *state;
    make_byte_mirror(f);
    for (int y = 0; y < LARGE; y++)
        for (int x = 0; x < SIDE; x++) memset(&pixels[y][x * BAND], y / BAND * SIDE + x, BAND);
    const ingot_frame large = {pixels, NULL, LARGE, LARGE, STRIDE, 0, INGOT_PIXELS_GREY, 0};
    const ingot_frame frames[] = {large, black_frame(3, 3), large, large};
    const ingot_vision_result *result;
    OK(ingot_vision_run(f->vision, frames, IG_COUNT(frames), &result, &err));
    for (size_t i = 0; i < IG_COUNT(frames); i++)
        for (int k = 0; k < PIXELS; k++)
            assert_near(element(result->frames[i], k), i == 1 ? 0 : k, 0);
}

static void batches_come_back_in_order(void **state)
{
    fixture *f = *state;
    make_byte_mirror(f);
    ingot_engine_free(f->engine);
    f->engine = NULL;
    const ingot_vision_result *result;
    FAILS(ingot_vision_collect(f->vision, &result, &err), INGOT_INVALID_ARGUMENT, "no batch");
    uint8_t greys[10];
    size_t in_flight = ingot_vision_get_info(f->vision)->in_flight;
    for (size_t sent = 0, done = 0; done < sizeof greys; done++) {
        ingot_frame frames[4] = {0};
        for (; sent < sizeof greys && sent < done + in_flight; sent++) {
            greys[sent] = (uint8_t)sent;
            for (int i = 0; i < 4; i++)
                frames[i] = (ingot_frame){&greys[sent], NULL, 1, 1, .format = INGOT_PIXELS_GREY};
            OK(ingot_vision_submit(f->vision, frames, sent % 3 + 1, &err));
        }
        if (done == 0) {
            FAILS(ingot_vision_submit(f->vision, frames, 4, &err), INGOT_INVALID_ARGUMENT,
                  "1 to 3");
            FAILS(ingot_vision_submit(f->vision, frames, 1, &err), INGOT_INVALID_ARGUMENT,
                  "collect");
            FAILS(ingot_vision_run(f->vision, frames, 1, &result, &err), INGOT_INVALID_ARGUMENT,
                  "in flight");
        }
        assert_int_equal(ingot_vision_pending(f->vision), sent - done);
        OK(ingot_vision_collect(f->vision, &result, &err));
        assert_int_equal(result->count, done % 3 + 1);
        assert_near(element(result->frames[done % 3], 0), (double)done, 0);
        assert_true(result->times.pre > 0 && result->times.post > 0);
    }
    OK(ingot_vision_run(f->vision, NULL, 0, &result, &err));
    assert_int_equal(result->count, 0);
    ingot_frame left_in_flight = black_frame(2, 2);
    OK(ingot_vision_submit(f->vision, &left_in_flight, 1, &err));
}

static void bad_frames_are_named(void **state)
{
    fixture *f = *state;
    make_byte_mirror(f);
    const void *data = black_frame(1, 1).data;
    const struct {
        ingot_frame frame;
        const char *words;
    } cases[] = {
        {{NULL, .width = 2, .height = 2}, "frame 1: its data is NULL"},
        {{data, .width = 0, .height = 2}, "it is 0x2"},
        {{data, .width = 2, .height = 40000}, "from 1 to 32768"},
        {{data, .width = 2, .height = 2, .stride = 5}, "a row takes 6"},
        {{data, .width = 2, .height = 2, .stride = (size_t)-6}, "-6 bytes is negative"},
        {{data, .width = 3, .height = 2, .format = INGOT_PIXELS_NV12}, "an even width"},
        {{data, data, 4, 2, .chroma_stride = 2, .format = INGOT_PIXELS_NV12}, "chroma stride"},
        {{data, .width = 2, .height = 2, .format = 9}, "9 is not a pixel format"},
        {{data, .width = 2, .height = 2, .memory = 2}, "2 is not a kind of memory"},
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        const ingot_frame frames[] = {black_frame(2, 2), cases[i].frame};
        const ingot_vision_result *result;
        FAILS(ingot_vision_submit(f->vision, frames, 2, &err), INGOT_INVALID_ARGUMENT,
              cases[i].words);
        assert_int_equal(ingot_vision_run(f->vision, frames, 2, &result, NULL),
                         INGOT_INVALID_ARGUMENT);
    }
    assert_near(element(run_one(f, black_frame(64, 1)), 0), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(values_follow_custom_then_metadata_then_options),
        TEST(bytes_and_grey_go_in_as_they_are),
        TEST(each_fit_places_the_frame),
        TEST(formats_strides_and_memories_mix_in_one_run),
        TEST(large_frames_arrive_whole),
        TEST(batches_come_back_in_order),
        TEST(bad_frames_are_named),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
