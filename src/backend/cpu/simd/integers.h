/* The routines of an ig_integer_isa, for a file that has defined add_products(). That adds to each
 * sum the products of the unsigned levels in its word of x with the signed ones in its weights. */
#ifndef IG_BACKEND_CPU_SIMD_INTEGERS_H
#define IG_BACKEND_CPU_SIMD_INTEGERS_H

#define SUMS_ARE_INTEGERS
#include "backend/cpu/simd/product.h"

#define INTEGER_ROUTINES(levels) .word_levels = (levels), .panels = {LANES, {PANELS(PANEL_ENTRY)}}

#endif
