#include "support.h"

#include "media/kind.h"
#include "media/video.h"

#include <sys/stat.h>

static void other_files_are_named_for_what_they_are(void **state)
{
    (void)state;
    const struct {
        ig_bytes file;
        ig_media_kind kind;
        const char *words;
    } cases[] = {
        {BYTES(""), IG_MEDIA_OTHER, "not a picture: it is an empty file"},
        {BYTES("\n<!DOCTYPE HTML>"), IG_MEDIA_OTHER, "a web page"},
        {BYTES("version https://git-lfs.github"), IG_MEDIA_OTHER, "a Git LFS pointer"},
        {BYTES("\x1f\x8b\x08junk"), IG_MEDIA_OTHER, "a gzip file"},
        {BYTES("\1\2\3"), IG_MEDIA_OTHER, "a binary file"},
        {BYTES("#EXTM3U\na.ts"), IG_MEDIA_OTHER, "a playlist"},
        {BYTES("BMW\nMercedes\nVolkswagen\n"), IG_MEDIA_TEXT, "a text file"},
        {BYTES("P5\nP6\n"), IG_MEDIA_TEXT, "a text file"},
        {BYTES("img/wide.jpg\n"), IG_MEDIA_TEXT, "a text file"},
        {BYTES("GIF89a\1\0\1\0"), IG_MEDIA_OTHER_PICTURE, "a GIF picture, which Ingot does not"},
        {BYTES("MM\0*"), IG_MEDIA_OTHER_PICTURE, "TIFF"},
        {BYTES("\0\0\0\030ftypheic"), IG_MEDIA_OTHER_PICTURE, "HEIC"},
        {BYTES("\0\0\0\030ftypavif"), IG_MEDIA_OTHER_PICTURE, "AVIF"},
        {BYTES("\0\0\0\030ftypisom"), IG_MEDIA_VIDEO, "MP4"},
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_media_kind kind = cases[i].kind;
        assert_int_equal(ig_media_type_of(cases[i].file.data, cases[i].file.size).kind, kind);
        assert_refused(cases[i].file,
                       kind == IG_MEDIA_OTHER_PICTURE ? INGOT_UNSUPPORTED : INGOT_INVALID_FILE,
                       cases[i].words);
    }
}

static void names_promise_a_kind_in_any_capitals(void **state)
{
    (void)state;
    assert_int_equal(ig_media_kind_of_name("a b/c.JPeg"), IG_MEDIA_PICTURE);
    assert_int_equal(ig_media_kind_of_name("c.HEIC"), IG_MEDIA_OTHER_PICTURE);
    assert_int_equal(ig_media_kind_of_name("c.h265"), IG_MEDIA_VIDEO);
    assert_int_equal(ig_media_kind_of_name("head.NII.gz"), IG_MEDIA_VOLUME);
    assert_int_equal(ig_media_kind_of_name("c.txt"), IG_MEDIA_TEXT);
    assert_int_equal(ig_media_kind_of_name("c.tar.gz"), IG_MEDIA_OTHER);
    assert_int_equal(ig_media_kind_of_name("jpg"), IG_MEDIA_OTHER);
}

static void errors_name_the_path_and_a_pipe_does_not_hang(void **state)
{
    (void)state;
    ingot_error error;
    ig_picture picture = {0};
    write_file("note.jpg", BYTES("hello"));
    assert_int_equal(ig_picture_read("note.jpg", 100, &picture, &error), INGOT_INVALID_FILE);
    assert_string_equal(error.message, "cannot read 'note.jpg': not a picture: it is a text file");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    ig_media_type type;
    assert_int_equal(ig_media_type_of_file("pipe", &type, &error), INGOT_IO_ERROR);
}

/* No module lies beside this program. */
static void video_without_the_module_is_explained(void **state)
{
    (void)state;
    ingot_error error;
    ig_video_reader *reader;
    ig_video_info info;
    write_file("a.mp4", BYTES("\0\0\0\030ftypisom"));
    assert_int_equal(ig_video_open("a.mp4", 100, &reader, &info, &error), INGOT_UNSUPPORTED);
    assert_says(&error, "cannot read 'a.mp4': video needs ingot-video.so");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_files_are_named_for_what_they_are),
        cmocka_unit_test(names_promise_a_kind_in_any_capitals),
        cmocka_unit_test(errors_name_the_path_and_a_pipe_does_not_hang),
        cmocka_unit_test(video_without_the_module_is_explained),
    };
    return RUN_TESTS(tests);
}
