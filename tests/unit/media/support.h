/* Files made in memory, and pictures to compare with. */
#ifndef MEDIA_TEST_SUPPORT_H
#define MEDIA_TEST_SUPPORT_H

#include "base/file.h"
#include "base/text.h"
#include "media/picture.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define BYTES(literal) ((ig_bytes){literal, sizeof(literal) - 1})
#define PUT(text, literal) ig_text_append(text, literal, sizeof(literal) - 1)
/* Runs the tests in an empty folder of their own. */
#define RUN_TESTS(tests) cmocka_run_group_tests(tests, enter_scratch, leave_scratch)

int enter_scratch(void **state);
int leave_scratch(void **state);

void put_number(ig_text *file, uint64_t value, int size, bool big_endian);
ig_bytes bytes_of(const ig_text *file);
void write_file(const char *path, ig_bytes content);
ig_text read_file(const char *path);
size_t count_files(const char *pattern);
void assert_says(const ingot_error *error, const char *words);

uint8_t *pixel_of(const ig_picture *picture, int x, int y);
/* Smooth, so that lossy formats keep it, and unlike itself under any turn. */
ig_picture make_gradient(int width, int height);
/* As a viewer shows `stored` under an EXIF orientation. */
ig_picture make_upright(const ig_picture *stored, int orientation);
void put_exif(ig_text *file, int orientation, bool big_endian);
void assert_close(const ig_picture *got, const ig_picture *want, int tolerance);

void assert_decodes_to(ig_bytes file, const ig_picture *want, int tolerance);
void assert_refused(ig_bytes file, ingot_status status, const char *words);
/* Every truncation is refused, and no flipped bit does worse than change the pixels. */
void assert_survives_damage(ig_bytes file);

#endif
