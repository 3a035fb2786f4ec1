#include "support.h"

#include "media/video.h"

#include <math.h>

enum { WIDTH = 65, HEIGHT = 49, FRAMES = 12, TOLERANCE = 20, MAX_PIXELS = 1 << 16 };

static const ig_video_info INFO = {WIDTH, HEIGHT, 30000, 1001, 0, 4, 3};
static const char *const NAMES[] = {"a:b é.mp4", "pipe:1.MKV", "concat:a|b.avi", "%d.mov"};

typedef struct {
    ingot_status status;
    ingot_error error;
    ig_video_info info;
    int frames;
    double seconds; /* of the last frame */
} outcome;

/* `last` is left with the last frame. */
static outcome play(const char *path, int64_t max_pixels, ig_picture *last)
{
    outcome got = {0};
    ig_video_reader *reader;
    got.status = ig_video_open(path, max_pixels, &reader, &got.info, &got.error);
    for (bool ended = false; got.status == INGOT_OK && !ended;) {
        got.status = ig_video_read(reader, last, &got.seconds, &ended, &got.error);
        got.frames += got.status == INGOT_OK && !ended;
    }
    ig_video_close(reader);
    return got;
}

/* The first frame has another size; then come noise, and last a gradient. */
static void record(const char *path)
{
    ig_video_writer *writer;
    ingot_error error;
    if (ig_video_create(path, &INFO, &writer, &error) != INGOT_OK) fail_msg("%s", error.message);
    uint32_t noise = 1;
    for (int i = 0; i < FRAMES; i++) {
        ig_picture frame = make_gradient(i ? WIDTH : 20, HEIGHT);
        for (size_t j = 0; i < FRAMES / 2 && j < frame.capacity; j++)
            frame.pixels[j] = (noise = noise * 1664525 + 1013904223) >> 24;
        assert_int_equal(ig_video_write(writer, &frame, NULL), INGOT_OK);
        ig_picture_free(&frame);
    }
    assert_int_equal(count_files(path), 0);
    assert_int_equal(ig_video_finish(writer, NULL), INGOT_OK);
}

static void written_video_plays_back(void **state)
{
    (void)state;
    ig_picture last = {0}, want = make_gradient(WIDTH + 1, HEIGHT + 1);
    for (size_t i = 0; i < IG_COUNT(NAMES); i++) {
        record(NAMES[i]);
        outcome got = play(NAMES[i], MAX_PIXELS, &last);
        assert_int_equal(got.status, INGOT_OK);
        assert_int_equal(got.frames, FRAMES);
        assert_int_equal(got.info.frame_count, FRAMES);
        assert_true(fabs(1.0 * got.info.rate_numerator / got.info.rate_denominator - 29.97) < 0.01);
        assert_int_equal(got.info.aspect_numerator * 3, got.info.aspect_denominator * 4);
        assert_true(fabs(got.seconds - (FRAMES - 1) / 29.97) < 0.002);
        assert_close(&last, &want, TOLERANCE);
        got = play(NAMES[i], WIDTH * HEIGHT, &last);
        assert_says(&got.error, "oversized");
        remove(NAMES[i]);
    }
    ig_picture_free(&want);
    ig_picture_free(&last);
}

static void the_display_matrix_turns_frames_upright(void **state)
{
    (void)state;
    const int matrices[8][4] = {{1, 0, 0, 1}, {-1, 0, 0, 1}, {-1, 0, 0, -1}, {1, 0, 0, -1},
                                {0, 1, 1, 0}, {0, 1, -1, 0}, {0, -1, -1, 0}, {0, -1, 1, 0}};
    record("turned.mp4");
    ig_text file = read_file("turned.mp4");
    ig_picture stored = {0}, last = {0};
    play("turned.mp4", MAX_PIXELS, &stored);
    char *matrix = (char *)memmem(file.data, file.size, "tkhd", 4) + 44;
    for (int i = 0; i < 8; i++) {
        for (int j = 0; j < 4; j++) {
            char *whole_part = matrix + 4 * (j + j / 2);
            whole_part[0] = matrices[i][j] < 0 ? -1 : 0;
            whole_part[1] = (char)matrices[i][j];
        }
        write_file("turned.mp4", bytes_of(&file));
        ig_picture want = make_upright(&stored, i + 1);
        assert_int_equal(play("turned.mp4", MAX_PIXELS, &last).info.width, want.width);
        assert_close(&last, &want, 0);
        ig_picture_free(&want);
    }
    ig_picture_free(&stored);
    ig_picture_free(&last);
    ig_text_free(&file);
}

/* Two raw 2 x 2 frames with Y, U, V of 100, 90, 180, at 100 and 350 ms. */
static void write_matroska(const char *path, int matrix, int range)
{
    ig_text file = {0};
    PUT(&file, "\x1a\x45\xdf\xa3\x8b\x42\x82\x88matroska"
               "\x18\x53\x80\x67\xff"                             /* a segment of unknown size */
               "\x15\x49\xa9\x66\x87\x2a\xd7\xb1\x83\x0f\x42\x40" /* in milliseconds */
               "\x16\x54\xae\x6b\xb3\xae\xb1\xd7\x81\1\x83\x81\1" /* one video track */
               "\x86\x8eV_UNCOMPRESSED\xe0\x99\xb0\x81\2\xba\x81\2\x2e\xb5\x24\x84I420");
    ig_text_printf(&file, "\x55\xb0\x88\x55\xb1\x81%c\x55\xb9\x81%c", matrix, range);
    PUT(&file, "\x1f\x43\xb6\x75\x9b\xe7\x81\x64"
               "\xa3\x8a\x81\0\0\x80\x64\x64\x64\x64\x5a\xb4"
               "\xa3\x8a\x81\0\xfa\x80\x64\x64\x64\x64\x5a\xb4");
    write_file(path, bytes_of(&file));
    ig_text_free(&file);
}

static void range_matrix_and_timestamps_are_honoured(void **state)
{
    (void)state;
    enum { BT709 = 1, UNSPECIFIED = 2, BT601 = 6, LIMITED = 1, FULL = 2 };
    const int cases[][5] = {{BT601, LIMITED, 181, 70, 21},
                            {UNSPECIFIED, LIMITED, 181, 70, 21},
                            {BT601, FULL, 173, 76, 33},
                            {BT709, LIMITED, 191, 78, 18},
                            {BT709, FULL, 182, 83, 29}};
    ig_picture last = {0};
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        write_matroska("raw.mkv", cases[i][0], cases[i][1]);
        outcome got = play("raw.mkv", MAX_PIXELS, &last);
        if (got.status != INGOT_OK) fail_msg("%s", got.error.message);
        assert_true(got.frames == 2 && got.seconds == 0.25);
        for (int j = 0; j < 12; j++)
            assert_in_range(pixel_of(&last, 0, 0)[j], cases[i][2 + j % 3] - 3,
                            cases[i][2 + j % 3] + 3);
    }
    ig_picture_free(&last);
}

static void truncation_is_reported_and_damage_survived(void **state)
{
    (void)state;
    ig_picture last = {0};
    for (size_t i = 0; i < 3; i++) {
        record(NAMES[i]);
        ig_text file = read_file(NAMES[i]);
        remove(NAMES[i]);
        for (size_t at = 40; at < file.size * 9 / 10; at += file.size / 23) {
            write_file("cut", (ig_bytes){file.data, at});
            outcome got = play("cut", MAX_PIXELS, &last);
            assert_int_equal(got.status, INGOT_INVALID_FILE);
            assert_says(&got.error, "cannot read 'cut': the video is truncated or damaged");
            file.data[at] ^= 0x10;
            write_file("flipped", bytes_of(&file));
            file.data[at] ^= 0x10;
            assert_in_range(play("flipped", MAX_PIXELS, &last).frames, 0, FRAMES);
        }
        ig_text_free(&file);
    }
    ig_picture_free(&last);
}

static void a_playlist_is_not_followed(void **state)
{
    (void)state;
    record("listed.mp4");
    write_file("list.mp4", BYTES("ffconcat version 1.0\nfile listed.mp4\n"));
    outcome got = play("list.mp4", MAX_PIXELS, NULL);
    assert_says(&got.error, "not a video: it is a playlist");
    got = play("concat:listed.mp4", MAX_PIXELS, NULL);
    assert_says(&got.error, "No such file");
}

static void an_unfinished_video_leaves_no_file(void **state)
{
    (void)state;
    ig_video_writer *writer;
    ingot_error error;
    assert_int_equal(ig_video_create("none.gif", &INFO, &writer, &error), INGOT_INVALID_ARGUMENT);
    assert_says(&error, "must end in .mp4");
    assert_int_equal(ig_video_create("none/a.mp4", &INFO, &writer, &error), INGOT_IO_ERROR);
    assert_says(&error, "cannot write 'none/a.mp4': No such file");
    assert_int_equal(ig_video_create("none.mp4", &INFO, &writer, NULL), INGOT_OK);
    assert_int_equal(ig_video_finish(writer, NULL), INGOT_INVALID_ARGUMENT);
    assert_int_equal(ig_video_create("none.mp4", &INFO, &writer, NULL), INGOT_OK);
    ig_video_abandon(writer);
    assert_int_equal(count_files("none*") + count_files(".ingot*"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(written_video_plays_back),
        cmocka_unit_test(the_display_matrix_turns_frames_upright),
        cmocka_unit_test(range_matrix_and_timestamps_are_honoured),
        cmocka_unit_test(truncation_is_reported_and_damage_survived),
        cmocka_unit_test(a_playlist_is_not_followed),
        cmocka_unit_test(an_unfinished_video_leaves_no_file),
    };
    return RUN_TESTS(tests);
}
