/* FETCH. An element's offset is split into what its row and what its column add, so that only an
 * index that varies both ways costs anything for each point. */
#include "backend/cpu/interpreter/interpret.h"

#include "base/sizes.h"

#include <string.h>

enum { PIECE_BYTES = 32 };

typedef struct {
    int64_t elements[IG_PATCH_POINTS]; /* room for the widest dtype */
    int64_t by_row[IG_PATCH_POINTS], by_col[IG_PATCH_POINTS], by_point[IG_PATCH_POINTS];
} fetch_memory;

_Static_assert(sizeof(fetch_memory) == IG_FETCH_REGISTERS * IG_REGISTER_BYTES, "spare registers");

static int64_t value_at(const ig_index *index, int64_t at)
{
    const void *values = index->values.data;
    if (!values) return 0;
    return index->is_wide ? ((const int64_t *)values)[at] : ((const int32_t *)values)[at];
}

/* Of an index whose values do not vary, so far along its coordinate. Sums wrap, as ADD's do. */
static int64_t index_after(const ig_index *index, const ig_patch *patch, int64_t steps)
{
    uint64_t sum = (uint64_t)value_at(index, 0);
    if (index->axis >= 0) sum += (uint64_t)(patch->origin[index->axis] + steps);
    return index->is_wide ? (int64_t)sum : (int32_t)sum;
}

static int64_t offset_of(int64_t index, const ig_tensor *tensor, int axis)
{
    return ig_max(0, ig_min(index, tensor->dims[axis] - 1)) * tensor->strides[axis];
}

static void add_offsets(int64_t *restrict offsets, int64_t count, ig_index index, int64_t step,
                        const ig_tensor *tensor, int axis)
{
    for (int64_t i = 0; i < count; i++)
        offsets[i] += offset_of(value_at(&index, i * step), tensor, axis);
}

/* Adds an index to an offset and its steps, if it moves evenly over the patch. */
static bool add_evenly(const ig_index *index, const ig_patch *patch, const ig_tensor *tensor,
                       int axis, int64_t *start, ig_tile *steps)
{
    if (index->values.row || index->values.col) return false;
    const int64_t first = index_after(index, patch, 0);
    const bool by_row = index->axis == patch->row_axis, by_col = index->axis == patch->col_axis;
    const int64_t count = by_row ? patch->size.rows : by_col ? patch->size.cols : 1;
    if (count > 1) {
        int64_t end = index->is_wide ? tensor->dims[axis] : ig_min(tensor->dims[axis], INT32_MAX);
        if (first < 0 || first > end - count) return false;
        *(by_row ? &steps->row : &steps->col) += tensor->strides[axis];
    }
    *start += offset_of(first, tensor, axis);
    return true;
}

static bool evenly_spaced(const int64_t *offsets, int64_t count, int64_t *step)
{
    *step = count > 1 ? offsets[1] - offsets[0] : 0;
    for (int64_t i = 2; i < count; i++)
        if (offsets[i] - offsets[i - 1] != *step) return false;
    return true;
}

static void gather(char *to, const char *from, const int64_t *offsets, int64_t count, int64_t bytes)
{
#define GATHER(size)                                                                               \
    for (int64_t i = 0; i < count; i++) memcpy(to + i * (size), from + offsets[i] * (size), size)
    switch (bytes) {
    case 1: GATHER(1); break;
    case 2: GATHER(2); break;
    case 4: GATHER(4); break;
    default: GATHER(8);
    }
}

/* Rows are often too short to pay for a call to memcpy. */
static void copy_rows(char *to, const char *from, const int64_t *offsets, ig_extent size,
                      int64_t bytes)
{
    for (int64_t r = 0; r < size.rows; r++) {
        const char *row = from + offsets[r] * bytes;
        for (int64_t at = 0; at < size.cols * bytes; at += PIECE_BYTES, to += PIECE_BYTES)
            memcpy(to, row + at, PIECE_BYTES);
    }
}

typedef struct {
    int64_t first, end;
} span;

/* The adjacent elements around the middle of a row: all but the borders of a padded one. */
static span adjacent_middle(const int64_t *offsets, int64_t count)
{
    span middle = {count / 2, count / 2 + 1};
    while (middle.first > 0 && offsets[middle.first - 1] == offsets[middle.first] - 1)
        middle.first--;
    while (middle.end < count && offsets[middle.end] == offsets[middle.end - 1] + 1) middle.end++;
    return middle;
}

/* From the even steps, and the indices with a bit in `uneven`. Returns whether by_point is in use.
 * It then includes by_col. */
static bool find_offsets(fetch_memory *memory, const ig_tensor *tensor, const ig_index *indices,
                         unsigned uneven, ig_tile steps, const ig_patch *patch)
{
    const ig_extent size = patch->size;
    for (int64_t r = 0; r < size.rows; r++) memory->by_row[r] = r * steps.row;
    for (int64_t c = 0; c < size.cols; c++) memory->by_col[c] = c * steps.col;
    bool by_point = false;
    for (int a = 0; a < tensor->rank; a++) {
        const ig_index *index = &indices[a];
        const ig_tile values = index->values;
        by_point |= values.row && values.col;
        if (!(uneven >> a & 1) || (values.row && values.col)) continue;
        bool by_row = values.row || index->axis == patch->row_axis;
        int64_t *offsets = by_row ? memory->by_row : memory->by_col;
        int64_t count = by_row ? size.rows : size.cols;
        if (index->axis < 0)
            add_offsets(offsets, count, *index, values.row + values.col, tensor, a);
        for (int64_t i = 0; index->axis >= 0 && i < count; i++)
            offsets[i] += offset_of(index_after(index, patch, i), tensor, a);
    }
    for (int64_t r = 0; by_point && r < size.rows; r++) {
        int64_t *offsets = memory->by_point + r * size.cols;
        memcpy(offsets, memory->by_col, size.cols * sizeof(int64_t));
        for (int a = 0; a < tensor->rank; a++) {
            ig_index row = indices[a];
            if (!row.values.row || !row.values.col) continue;
            row.values = ig_tile_at(row.values, row.is_wide ? 8 : 4, r, 0);
            add_offsets(offsets, size.cols, row, 1, tensor, a);
        }
    }
    return by_point;
}

ig_tile ig_fetch(const ig_tensor *tensor, const ig_index *indices, const ig_patch *patch,
                 void *spare)
{
    fetch_memory *memory = spare;
    const ig_extent size = patch->size;
    int64_t bytes = (int64_t)ingot_dtype_size(tensor->dtype), common = 0, row = 0, col = 0;
    ig_tile steps = {0};
    unsigned uneven = 0;
    for (int a = 0; a < tensor->rank; a++) {
        if (!tensor->dims[a]) {
            memory->elements[0] = 0; /* there is no element to clamp to */
            return (ig_tile){memory->elements, 0, 0};
        }
        if (!add_evenly(&indices[a], patch, tensor, a, &common, &steps)) uneven |= 1u << a;
    }
    char *base = (char *)tensor->data + common * bytes;
    if (!uneven) return (ig_tile){base, steps.row, steps.col};

    bool by_point = find_offsets(memory, tensor, indices, uneven, steps, patch);
    bool even_cols = !by_point && evenly_spaced(memory->by_col, size.cols, &col);
    bool even_rows = !by_point && evenly_spaced(memory->by_row, size.rows, &row);
    if (even_cols && even_rows)
        return (ig_tile){base + (memory->by_row[0] + memory->by_col[0]) * bytes, row, col};

    ig_tile result = {memory->elements, even_rows && !row ? 0 : size.cols, 1};
    span middle = by_point ? (span){0, 0} : adjacent_middle(memory->by_col, size.cols);
    const int64_t rows = result.row ? size.rows : 1;
    if (middle.end - middle.first == size.cols && size.cols * bytes % PIECE_BYTES == 0) {
        copy_rows(result.data, base + memory->by_col[0] * bytes, memory->by_row,
                  (ig_extent){rows, size.cols}, bytes);
        return result;
    }
    for (int64_t r = 0; r < rows; r++) {
        char *to = ig_tile_at(result, bytes, r, 0).data, *from = base + memory->by_row[r] * bytes;
        const int64_t *offsets = by_point ? memory->by_point + r * size.cols : memory->by_col;
        gather(to, from, offsets, middle.first, bytes);
        memcpy(to + middle.first * bytes, from + offsets[middle.first] * bytes,
               (middle.end - middle.first) * bytes);
        gather(to + middle.end * bytes, from, offsets + middle.end, size.cols - middle.end, bytes);
    }
    return result;
}
