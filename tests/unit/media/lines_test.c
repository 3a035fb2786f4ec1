#include "support.h"

#include "media/lines.h"

/* `want` has each item as "number:item|". */
static void assert_lines(ig_bytes file, const char *want)
{
    write_file("lines", file);
    ig_lines lines;
    ingot_error error;
    if (ig_lines_read("lines", &lines, &error) != INGOT_OK) fail_msg("%s", error.message);
    ig_text got = {0};
    for (size_t i = 0; i < lines.count; i++)
        ig_text_printf(&got, "%zu:%s|", lines.numbers[i], lines.items[i]);
    assert_string_equal(ig_text_string(&got), want);
    ig_text_free(&got);
    ig_lines_free(&lines);
}

static void every_way_of_saving_reads_the_same(void **state)
{
    (void)state;
    const ig_bytes files[] = {
        BYTES("a b\nné\n"),
        BYTES("a b\nné"),
        BYTES("a b\r\nné\r\n\r\n\x1a"),
        BYTES("a b\rné\r"),
        BYTES("\xef\xbb\xbf a b \t\n\xef\xbb\xbfné\xc2\xa0\n \n"),
        BYTES("\xff\xfe\x61\0 \0b\0\r\0\n\0n\0\xe9\0"),
        BYTES("\xfe\xff\0a\0 \0b\0\n\0n\0\xe9\0\n"),
        BYTES("a b\r\nn\xe9\r\n"),
    };
    for (size_t i = 0; i < IG_COUNT(files); i++) assert_lines(files[i], "1:a b|2:né|");
    assert_lines(BYTES("\r\n\r\na\n\nb"), "3:a|5:b|");
    assert_lines(BYTES("犬\n🐕"), "1:犬|2:🐕|");
    assert_lines(BYTES("\xff\xfe\xac\x72\x3d\xd8\x15\xdc"), "1:犬🐕|");
    assert_lines(BYTES("it\x92s"), "1:it’s|");
    assert_lines(BYTES(""), "");
    assert_lines(BYTES("\xef\xbb\xbf"), "");
}

static void what_would_be_misread_is_refused(void **state)
{
    (void)state;
    const struct {
        ig_bytes file;
        const char *words;
    } cases[] = {
        {BYTES("\x89PNG\r\n"), "cannot read 'lines': not plain text: it is a PNG picture"},
        {BYTES("a\0b\0"), "it is a binary file"},
        {BYTES("cat\n\xf1\xee\xe1\xe0\xea\xe0"), "line 2 is not valid UTF-8"}, /* Windows-1251 */
        {BYTES("né\nn\xe9"), "line 2 is not valid UTF-8"},
        {BYTES("é\xed\xa0\x80"), "line 1 is not valid UTF-8"},
        {BYTES("\xff\xfe\x61\0\x62"), "line 1 is not valid UTF-16"},
        {BYTES("\xff\xfe\x3d\xd8\x61\0"), "line 1 is not valid UTF-16"},
        {BYTES("\xff\xfe\0\0a\0\0\0"), "line 1 holds a control character"}, /* UTF-32 */
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        write_file("lines", cases[i].file);
        ig_lines lines;
        ingot_error error;
        assert_int_equal(ig_lines_read("lines", &lines, &error), INGOT_INVALID_FILE);
        assert_says(&error, cases[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_reads_the_same),
        cmocka_unit_test(what_would_be_misread_is_refused),
    };
    return RUN_TESTS(tests);
}
