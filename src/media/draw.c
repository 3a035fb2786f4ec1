#include "media/draw.h"

#include "base/sizes.h"
#include "media/font.h"

#include <math.h>
#include <string.h>

enum {
    SMALLEST_TEXT = 12,
    ARRANGED_LABELS = 128, /* so many avoid one another; more would find no room */
    MASK_OPACITY = 115,
    OPAQUE = 255
};

typedef struct {
    int left, top, right, bottom; /* the last two are just outside */
} rectangle;

typedef struct {
    int line, text, margin, plate_height;
} style;

static style style_of(const ig_picture *picture)
{
    double side = sqrt((double)picture->width * picture->height);
    int text = (int)ig_max(SMALLEST_TEXT, lround(side / 36));
    return (style){.line = (int)ig_max(1, lround(side / 280)),
                   .text = text,
                   .margin = text / 4,
                   .plate_height = text * 4 / 3};
}

static uint8_t channel_of(double hue, int phase, double saturation, double value)
{
    double sector = fmod(phase + hue * 6, 6);
    return (uint8_t)lround(255 * value *
                           (1 - saturation * fmax(0, fmin(fmin(sector, 4 - sector), 1))));
}

/* Steps of the golden angle keep any few hues far apart. Hues that come close again, after 8 or 13
 * steps, differ in shade. */
ig_colour ig_class_colour(int class_index)
{
    static const struct {
        double saturation, value;
    } SHADES[] = {{0.85, 1}, {0.95, 0.8}, {0.55, 1}, {0.9, 0.6}, {1, 0.95}, {0.6, 0.8}};
    unsigned index = (unsigned)class_index;
    double hue = fmod(0.6 + index * 0.381966011, 1);
    double saturation = SHADES[index % IG_COUNT(SHADES)].saturation;
    double value = SHADES[index % IG_COUNT(SHADES)].value;
    return (ig_colour){channel_of(hue, 5, saturation, value), channel_of(hue, 3, saturation, value),
                       channel_of(hue, 1, saturation, value)};
}

/* Black or white, whichever has the higher contrast ratio. */
static ig_colour ink_on(ig_colour plate)
{
    double luminance = 0.2126 * pow(plate.red / 255.0, 2.2) +
                       0.7152 * pow(plate.green / 255.0, 2.2) +
                       0.0722 * pow(plate.blue / 255.0, 2.2);
    uint8_t level = luminance > 0.18 ? 0 : 255;
    return (ig_colour){level, level, level};
}

static uint8_t *pixel_at(ig_picture *picture, int x, int y)
{
    return picture->pixels + y * ig_picture_stride(picture) + (size_t)x * 3;
}

static inline void blend(uint8_t *pixel, ig_colour colour, unsigned opacity)
{
    unsigned rest = OPAQUE - opacity;
    pixel[0] = (pixel[0] * rest + colour.red * opacity + 127) / OPAQUE;
    pixel[1] = (pixel[1] * rest + colour.green * opacity + 127) / OPAQUE;
    pixel[2] = (pixel[2] * rest + colour.blue * opacity + 127) / OPAQUE;
}

static rectangle intersect(rectangle a, rectangle b)
{
    return (rectangle){ig_max(a.left, b.left), ig_max(a.top, b.top), ig_min(a.right, b.right),
                       ig_min(a.bottom, b.bottom)};
}

static rectangle clip(const ig_picture *picture, rectangle area)
{
    return intersect(area, (rectangle){0, 0, picture->width, picture->height});
}

static int64_t area_of(rectangle area)
{
    return ig_max(0, area.right - area.left) * ig_max(0, area.bottom - area.top);
}

static void fill(ig_picture *picture, rectangle area, ig_colour colour)
{
    area = clip(picture, area);
    for (int y = area.top; y < area.bottom; y++)
        for (int x = area.left; x < area.right; x++) blend(pixel_at(picture, x, y), colour, OPAQUE);
}

/* fmax also turns NaN into 0. */
static int edge_within(float position, int size)
{
    return (int)lround(fmin(fmax(position, 0), size));
}

static rectangle outline_of(const ig_picture *picture, const ig_drawn_box *box)
{
    return (rectangle){
        edge_within(box->left, picture->width), edge_within(box->top, picture->height),
        edge_within(box->right, picture->width), edge_within(box->bottom, picture->height)};
}

static void draw_outline(ig_picture *picture, rectangle r, int line, ig_colour colour)
{
    fill(picture, (rectangle){r.left, r.top, r.right, r.top + line}, colour);
    fill(picture, (rectangle){r.left, r.bottom - line, r.right, r.bottom}, colour);
    fill(picture, (rectangle){r.left, r.top, r.left + line, r.bottom}, colour);
    fill(picture, (rectangle){r.right - line, r.top, r.right, r.bottom}, colour);
}

typedef struct {
    ig_picture *picture;
    rectangle plate;
    int left, baseline;
    ig_colour ink;
} pen;

static void paint_glyph(void *user, const ig_glyph *glyph, int pen_x)
{
    const pen *with = user;
    int left = with->left + pen_x + glyph->left, top = with->baseline + glyph->top;
    rectangle area =
        intersect(with->plate, (rectangle){left, top, left + glyph->width, top + glyph->height});
    for (int y = area.top; y < area.bottom; y++)
        for (int x = area.left; x < area.right; x++)
            blend(pixel_at(with->picture, x, y), with->ink,
                  glyph->coverage[(y - top) * glyph->width + x - left]);
}

static int text_room(const ig_picture *picture, style look)
{
    return picture->width - 2 * look.margin;
}

/* A label that is wider than the picture gets smaller letters before it loses any. */
static int text_size(const ig_picture *picture, style look, const char *label)
{
    int room = text_room(picture, look);
    int size = look.text;
    while (size > SMALLEST_TEXT &&
           ig_font_layout(label, size, 2 * picture->width, NULL, NULL) > room)
        size = (int)ig_max(SMALLEST_TEXT, size * 7 / 8);
    return size;
}

static int plate_width(const ig_picture *picture, style look, const char *label)
{
    return 2 * look.margin + ig_font_layout(label, text_size(picture, look, label),
                                            text_room(picture, look), NULL, NULL);
}

static void draw_label(ig_picture *picture, style look, rectangle plate, int class_index,
                       const char *label)
{
    ig_colour colour = ig_class_colour(class_index);
    fill(picture, plate, colour);
    pen with = {picture, clip(picture, plate), plate.left + look.margin, plate.top + look.text,
                ink_on(colour)};
    ig_font_layout(label, text_size(picture, look, label), text_room(picture, look), paint_glyph,
                   &with);
}

static rectangle plate_near(const ig_picture *picture, int left, int top, int width, int height)
{
    left = (int)ig_max(0, ig_min(left, picture->width - width));
    top = (int)ig_max(0, ig_min(top, picture->height - height));
    return (rectangle){left, top, left + width, top + height};
}

/* The first place along the box's top or bottom edge that covers least of the plates `taken`. */
static rectangle place_label(const ig_picture *picture, style look, const ig_drawn_box *box,
                             const rectangle *taken, size_t taken_count)
{
    rectangle around = outline_of(picture, box), best = {0};
    int width = plate_width(picture, look, box->label), height = look.plate_height;
    const int lefts[] = {around.left, around.right - width};
    const int tops[] = {around.top - height, around.top, around.bottom - height, around.bottom};
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < IG_COUNT(lefts) * IG_COUNT(tops) && least > 0; i++) {
        rectangle plate = plate_near(picture, lefts[i % 2], tops[i / 2], width, height);
        int64_t covered = 0;
        for (size_t j = 0; j < taken_count; j++) covered += area_of(intersect(plate, taken[j]));
        if (covered < least) least = covered, best = plate;
    }
    return best;
}

static bool has_label(const ig_drawn_box *box)
{
    return box->label && *box->label;
}

void ig_draw_boxes(ig_picture *picture, const ig_drawn_box *boxes, size_t count)
{
    style look = style_of(picture);
    for (size_t i = count; i--;)
        draw_outline(picture, outline_of(picture, &boxes[i]), look.line,
                     ig_class_colour(boxes[i].class_index));
    rectangle plates[ARRANGED_LABELS] = {0};
    for (size_t i = 0; i < count && i < ARRANGED_LABELS; i++)
        if (has_label(&boxes[i])) plates[i] = place_label(picture, look, &boxes[i], plates, i);
    for (size_t i = count; i--;) {
        if (!has_label(&boxes[i])) continue;
        rectangle plate =
            i < ARRANGED_LABELS ? plates[i] : place_label(picture, look, &boxes[i], NULL, 0);
        draw_label(picture, look, plate, boxes[i].class_index, boxes[i].label);
    }
}

void ig_draw_caption(ig_picture *picture, int line, int class_index, const char *label)
{
    style look = style_of(picture);
    int64_t top = (int64_t)line * look.plate_height;
    if (line < 0 || (line > 0 && top + look.plate_height > picture->height)) return;
    rectangle plate = {0, top, plate_width(picture, look, label), top + look.plate_height};
    draw_label(picture, look, plate, class_index, label);
}

void ig_draw_mask(ig_picture *picture, const uint8_t *labels)
{
    ig_colour colours[256];
    for (int i = 0; i < 256; i++) colours[i] = ig_class_colour(i);
    int width = picture->width, height = picture->height, line = style_of(picture).line;
    for (int y = 0; y < height; y++) {
        const uint8_t *row = labels + (size_t)y * width;
        const uint8_t *above = labels + ig_max(y - line, 0) * width;
        const uint8_t *below = labels + ig_min(y + line, height - 1) * width;
        uint8_t *pixel = pixel_at(picture, 0, y);
        for (int x = 0; x < width; x++, pixel += 3) {
            uint8_t label = row[x];
            if (!label) continue;
            bool inner = above[x] == label && below[x] == label &&
                         row[ig_max(x - line, 0)] == label &&
                         row[ig_min(x + line, width - 1)] == label;
            blend(pixel, colours[label], inner ? MASK_OPACITY : OPAQUE);
        }
    }
}
