/* Letters for labels. They come from the font file in $INGOT_FONT, then from the system's usual
 * fonts, and last from a built-in one that has ASCII alone. */
#ifndef IG_MEDIA_FONT_H
#define IG_MEDIA_FONT_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t *coverage; /* `height` rows of `width`, from 0 to 255 */
    int width, height;
    int left, top; /* from the pen, which is on the baseline; up is negative */
    int advance;
} ig_glyph;

typedef void ig_glyph_painter(void *user, const ig_glyph *glyph, int pen_x);

/* Lays out UTF-8 text `size` pixels to the em and returns its width. What is wider than `room`
 * loses its end. `paint` may be NULL. Thread-safe. */
int ig_font_layout(const char *text, int size, int room, ig_glyph_painter *paint, void *user);

/* Allocates the coverage, and fails only for want of memory. Beyond ASCII it is an empty box. */
bool ig_builtin_glyph(uint32_t character, int size, ig_glyph *glyph);

#endif
