#include "media/font.h"

#include "media/utf8.h"

#include <ft2build.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include FT_FREETYPE_H

#define FONTS "/usr/share/fonts/"

/* Where Debian, Fedora and Arch keep them. The later ones add Chinese, Japanese and Korean. */
static const char *const SYSTEM_FONTS[] = {
    FONTS "truetype/dejavu/DejaVuSans.ttf",
    FONTS "dejavu-sans-fonts/DejaVuSans.ttf",
    FONTS "TTF/DejaVuSans.ttf",
    FONTS "truetype/liberation/LiberationSans-Regular.ttf",
    FONTS "truetype/noto/NotoSans-Regular.ttf",
    FONTS "opentype/noto/NotoSansCJK-Regular.ttc",
    FONTS "google-noto-cjk/NotoSansCJK-Regular.ttc",
    FONTS "noto-cjk/NotoSansCJK-Regular.ttc",
    FONTS "truetype/wqy/wqy-microhei.ttc",
    FONTS "truetype/wqy/wqy-zenhei.ttc",
    FONTS "truetype/droid/DroidSansFallbackFull.ttf",
};

enum { FACE_COUNT = 1 + IG_COUNT(SYSTEM_FONTS), CACHE_SLOTS = 2048, REPLACEMENT = 0xFFFD };

typedef struct {
    uint32_t character;
    int size; /* 0 while the slot is empty */
    ig_glyph glyph;
} cached_glyph;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over `fonts` */
static struct {
    FT_Library library;
    FT_Face faces[FACE_COUNT]; /* NULL where the file is absent */
    size_t faces_tried;
    cached_glyph cache[CACHE_SLOTS];
} fonts;

/* A font is opened only when those before it lack a character. */
static FT_Face face_with(uint32_t character)
{
    if (!fonts.library && FT_Init_FreeType(&fonts.library) != 0) return NULL;
    for (size_t i = 0; i < FACE_COUNT; i++) {
        if (i == fonts.faces_tried) {
            const char *path = i == 0 ? getenv("INGOT_FONT") : SYSTEM_FONTS[i - 1];
            if (!path || FT_New_Face(fonts.library, path, 0, &fonts.faces[i]) != 0)
                fonts.faces[i] = NULL;
            fonts.faces_tried++;
        }
        if (fonts.faces[i] && FT_Get_Char_Index(fonts.faces[i], character)) return fonts.faces[i];
    }
    return NULL;
}

static bool render(uint32_t character, int size, ig_glyph *glyph)
{
    FT_Face face = face_with(character);
    if (!face || FT_Set_Pixel_Sizes(face, 0, size) != 0 ||
        FT_Load_Char(face, character, FT_LOAD_RENDER | FT_LOAD_NO_BITMAP) != 0)
        return ig_builtin_glyph(character, size, glyph);
    const FT_Bitmap *bitmap = &face->glyph->bitmap;
    size_t width = bitmap->width;
    *glyph = (ig_glyph){.coverage = malloc(width * bitmap->rows + 1),
                        .width = (int)width,
                        .height = (int)bitmap->rows,
                        .left = face->glyph->bitmap_left,
                        .top = -face->glyph->bitmap_top,
                        .advance = (int)((face->glyph->advance.x + 32) / 64)};
    for (int y = 0; glyph->coverage && width && y < glyph->height; y++)
        memcpy(glyph->coverage + y * width, bitmap->buffer + y * bitmap->pitch, width);
    return glyph->coverage != NULL;
}

static const ig_glyph *glyph_of(uint32_t character, int size)
{
    cached_glyph *slot = &fonts.cache[(character + 97u * size) % CACHE_SLOTS];
    if (slot->character == character && slot->size == size) return &slot->glyph;
    free(slot->glyph.coverage);
    *slot = (cached_glyph){character, size, {0}};
    if (!render(character, size, &slot->glyph)) *slot = (cached_glyph){0};
    return &slot->glyph;
}

int ig_font_layout(const char *text, int size, int room, ig_glyph_painter *paint, void *user)
{
    int pen = 0;
    pthread_mutex_lock(&lock);
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character = ig_utf8_next(&text, end);
        if (character == IG_NOT_UTF8) character = REPLACEMENT;
        const ig_glyph *glyph = glyph_of(character < ' ' ? ' ' : character, size);
        if (glyph->advance > room - pen) break;
        if (paint) paint(user, glyph, pen);
        pen += glyph->advance;
    }
    pthread_mutex_unlock(&lock);
    return pen;
}
