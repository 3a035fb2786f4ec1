/* What the decoders of pictures and video share. */
#ifndef IG_MEDIA_PIXELS_H
#define IG_MEDIA_PIXELS_H

#include "media/picture.h"

/* How stored pixels become upright ones: first the transposition, then the mirrors. */
typedef struct {
    bool transposed, mirror_x, mirror_y;
} ig_turn;

static inline bool ig_turn_is_none(ig_turn turn)
{
    return !turn.transposed && !turn.mirror_x && !turn.mirror_y;
}

ingot_status ig_check_picture_size(int64_t width, int64_t height, int64_t max_pixels,
                                   ingot_error *error);
/* As ig_picture_reserve, with room for `channels` bytes a pixel. */
ingot_status ig_picture_reserve_channels(ig_picture *picture, int64_t width, int64_t height,
                                         int channels, int64_t max_pixels, ingot_error *error);
/* From RGBA to RGB over white, in place. */
void ig_picture_flatten(ig_picture *picture);

/* Makes a picture that was reserved with the stored size take the upright one. */
void ig_picture_turn_size(ig_picture *picture, ig_turn turn);
/* Copies `count` stored rows, of which the first has the number `first`, to where they belong in
 * the upright picture. */
void ig_picture_place_rows(ig_picture *picture, ig_turn turn, const uint8_t *rows, size_t stride,
                           int first, int count);
/* Turns a picture that is already filled. */
ingot_status ig_picture_turn(ig_picture *picture, ig_turn turn, ingot_error *error);

#endif
