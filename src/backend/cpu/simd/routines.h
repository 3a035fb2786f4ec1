/* Every routine of an ig_isa, for a file that has defined the functions of vector.h, and
 * PANELS(X) as X(vectors, rows, efficiency) for each register tile that it has room for. */
#ifndef IG_BACKEND_CPU_SIMD_ROUTINES_H
#define IG_BACKEND_CPU_SIMD_ROUTINES_H

#include "backend/cpu/simd/elementwise.h"
#include "backend/cpu/simd/moves.h"
#include "backend/cpu/simd/narrow.h"
#include "backend/cpu/simd/planar.h"
#include "backend/cpu/simd/product.h"
#include "backend/cpu/simd/rows.h"
#include "backend/cpu/simd/strip.h"
#include "backend/cpu/simd/window.h"
#include "backend/cpu/simd/winograd.h"

#define OP_ENTRY(NAME, arguments, value) [IG_##NAME] = run_##NAME,

#define ROUTINES                                                                                   \
    .lanes = LANES, .floats = {FLOAT_OPS(OP_ENTRY)}, .fused = {FUSED_OPS(OP_ENTRY)},               \
    .load_f16 = load_f16, .store_f16 = store_f16, .load_bf16 = load_bf16,                          \
    .store_bf16 = store_bf16, .panels = ALL_PANELS, .finish = finish_rows, .planar = planar_block, \
    .planar_pixels = PLANAR_VECTORS * LANES,                                                       \
    .winograd = {{spread_2, gather_2}, {spread_4, gather_4}},                                      \
    .windows = {window_depthwise, window_blend, window_max}, .narrow = narrow_block,               \
    .strips = ALL_STRIPS, .softmax = softmax_row, .norm = norm_row, .softmax_cols = softmax_cols

#endif
