/* Small two-dimensional pieces of tensors, and moving them between types and layouts. */
#ifndef IG_BACKEND_CPU_TILE_H
#define IG_BACKEND_CPU_TILE_H

#include "base/dtype.h"

/* Strides count elements. One of 0 says that the tile does not vary that way. */
typedef struct {
    void *data;
    int64_t row, col;
} ig_tile;

typedef struct {
    int64_t rows, cols;
} ig_extent;

/* Takes any strides, and a source at any alignment. */
typedef void (*ig_move_fn)(ig_tile to, ig_tile from, ig_extent size);

/* Rows shorter than this waste most of a vector, so such work is turned on its side. */
#define IG_SHORT_ROW 8

static inline ig_tile ig_tile_turned(ig_tile tile)
{
    return (ig_tile){tile.data, tile.col, tile.row};
}

static inline ig_tile ig_tile_at(ig_tile tile, size_t element_bytes, int64_t row, int64_t col)
{
    tile.data = (char *)tile.data + (row * tile.row + col * tile.col) * (int64_t)element_bytes;
    return tile;
}

/* How the interpreter holds a dtype: as FP32, FP64, INT32 (bools too, as 0 and 1) or INT64. */
ingot_dtype ig_held_type(ingot_dtype dtype);

ig_move_fn ig_copier(size_t element_bytes);
/* From a dtype to its held type, and back. FP16 and BF16 are left to ig_isa. */
ig_move_fn ig_plain_loader(ingot_dtype dtype);
ig_move_fn ig_plain_storer(ingot_dtype dtype);
/* From FP64 to FP32. */
ig_move_fn ig_f64_narrower(void);
/* Calls `move` with the tiles turned and merged so that its inner loop is long and adjacent. */
void ig_move(ig_move_fn move, ig_tile to, ig_tile from, ig_extent size);

#endif
