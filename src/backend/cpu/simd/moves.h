/* Moves between FP32 and the 16-bit floats. */
#ifndef IG_BACKEND_CPU_SIMD_MOVES_H
#define IG_BACKEND_CPU_SIMD_MOVES_H

#include "backend/cpu/simd/maths.h"

/* Copies up to a vector of elements, as one piece where they are adjacent. */
INLINE void copy_lanes(char *to, int64_t to_step, const char *from, int64_t from_step,
                       int64_t count, int64_t bytes)
{
    if (count >= LANES && to_step == 1 && from_step == 1) {
        memcpy(to, from, LANES * bytes);
        return;
    }
    for (int64_t i = 0; i < ig_min(count, LANES); i++)
        memcpy(to + i * to_step * bytes, from + i * from_step * bytes, bytes);
}

INLINE void move_halves(ig_tile to, ig_tile from, ig_extent size, ingot_dtype dtype, bool widens)
{
    const int to_bytes = widens ? 4 : 2, from_bytes = widens ? 2 : 4;
    for (int64_t r = 0; r < size.rows; r++) {
        for (int64_t c = 0; c < size.cols; c += LANES) {
            vec wide = {0};
            hvec narrow = {0};
            copy_lanes(widens ? (char *)&narrow : (char *)&wide, 1,
                       ig_tile_at(from, from_bytes, r, c).data, from.col, size.cols - c,
                       from_bytes);
            if (dtype == INGOT_FLOAT16 && widens) wide = from_f16(narrow);
            if (dtype == INGOT_FLOAT16 && !widens) narrow = to_f16(wide);
            if (dtype == INGOT_BFLOAT16 && widens) wide = from_bf16(load_narrow(&narrow, 2, LANES));
            if (dtype == INGOT_BFLOAT16 && !widens) store_bf16_up_to(&narrow, wide, LANES);
            copy_lanes(ig_tile_at(to, to_bytes, r, c).data, to.col,
                       widens ? (char *)&wide : (char *)&narrow, 1, size.cols - c, to_bytes);
        }
    }
}

#define DEFINE_MOVE(name, dtype, widens)                                                           \
    static void name(ig_tile to, ig_tile from, ig_extent size)                                     \
    {                                                                                              \
        move_halves(to, from, size, dtype, widens);                                                \
    }
DEFINE_MOVE(load_f16, INGOT_FLOAT16, true)
DEFINE_MOVE(store_f16, INGOT_FLOAT16, false)
DEFINE_MOVE(load_bf16, INGOT_BFLOAT16, true)
DEFINE_MOVE(store_bf16, INGOT_BFLOAT16, false)

#endif
