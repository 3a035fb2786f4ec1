/* Results drawn on pictures. Lines and letters grow with the picture. Any thread may draw. */
#ifndef IG_MEDIA_DRAW_H
#define IG_MEDIA_DRAW_H

#include "media/picture.h"

typedef struct {
    uint8_t red, green, blue;
} ig_colour;

typedef struct {
    float left, top, right, bottom; /* in pixels; may reach outside the picture */
    int class_index;                /* picks the colour */
    const char *label;              /* UTF-8, such as "dog 0.87"; may be NULL */
} ig_drawn_box;

ig_colour ig_class_colour(int class_index);

/* Give the best box first: labels lie over all outlines, and the earlier ones get the better
 * places. A label stays inside the picture. */
void ig_draw_boxes(ig_picture *picture, const ig_drawn_box *boxes, size_t count);
/* One of a column of labels in the top left corner, counted from 0. */
void ig_draw_caption(ig_picture *picture, int line, int class_index, const char *label);
/* Tints and outlines every region whose label is not 0, in the colour of the class of that number.
 * `labels` has a byte for each pixel. */
void ig_draw_mask(ig_picture *picture, const uint8_t *labels);

#endif
