/* FETCH. An element's offset is split into what its row and what its column add, so that only an
 * index that varies both ways costs anything for each point. */
#include "backend/cpu/interpreter/interpret.h"

#include "base/sizes.h"

#include <string.h>

typedef struct {
    int64_t elements[IG_PATCH_POINTS]; /* room for the widest dtype */
    int64_t by_row[IG_PATCH_POINTS], by_col[IG_PATCH_POINTS], by_point[IG_PATCH_POINTS];
} fetch_memory;

_Static_assert(sizeof(fetch_memory) == IG_FETCH_REGISTERS * IG_REGISTER_BYTES, "spare registers");

static void add_offsets(int64_t *offsets, int64_t count, const void *indices, int64_t step,
                        ingot_dtype type, int64_t size, int64_t stride)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t index = type == INGOT_INT32 ? ((const int32_t *)indices)[i * step]
                                            : ((const int64_t *)indices)[i * step];
        offsets[i] += ig_max(0, ig_min(index, size - 1)) * stride;
    }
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

/* Returns whether by_point is in use. It then includes by_col. */
static bool find_offsets(fetch_memory *memory, const ig_tensor *tensor, const ig_tile *indices,
                         const ingot_dtype *types, ig_extent size, int64_t *common)
{
    memset(memory->by_row, 0, size.rows * sizeof(int64_t));
    memset(memory->by_col, 0, size.cols * sizeof(int64_t));
    bool by_point = false;
    for (int a = 0; a < tensor->rank; a++) {
        ig_tile index = indices[a];
        by_point |= index.row && index.col;
        if (index.row && index.col) continue;
        int64_t *offsets = index.row ? memory->by_row : index.col ? memory->by_col : common;
        int64_t count = index.row ? size.rows : index.col ? size.cols : 1;
        add_offsets(offsets, count, index.data, index.row + index.col, types[a], tensor->dims[a],
                    tensor->strides[a]);
    }
    for (int64_t r = 0; by_point && r < size.rows; r++) {
        int64_t *offsets = memory->by_point + r * size.cols;
        memcpy(offsets, memory->by_col, size.cols * sizeof(int64_t));
        for (int a = 0; a < tensor->rank; a++) {
            if (!indices[a].row || !indices[a].col) continue;
            ig_tile row = ig_tile_at(indices[a], types[a] == INGOT_INT32 ? 4 : 8, r, 0);
            add_offsets(offsets, size.cols, row.data, 1, types[a], tensor->dims[a],
                        tensor->strides[a]);
        }
    }
    return by_point;
}

ig_tile ig_fetch(const ig_tensor *tensor, const ig_tile *indices, const ingot_dtype *index_types,
                 ig_extent size, void *spare)
{
    fetch_memory *memory = spare;
    for (int a = 0; a < tensor->rank; a++) {
        if (tensor->dims[a]) continue;
        memory->elements[0] = 0; /* there is no element to clamp to */
        return (ig_tile){memory->elements, 0, 0};
    }

    int64_t bytes = (int64_t)ingot_dtype_size(tensor->dtype), common = 0, row = 0, col = 0;
    bool by_point = find_offsets(memory, tensor, indices, index_types, size, &common);
    char *base = (char *)tensor->data + common * bytes;
    bool even_cols = !by_point && evenly_spaced(memory->by_col, size.cols, &col);
    bool even_rows = !by_point && evenly_spaced(memory->by_row, size.rows, &row);
    if (even_cols && even_rows)
        return (ig_tile){base + (memory->by_row[0] + memory->by_col[0]) * bytes, row, col};

    ig_tile result = {memory->elements, even_rows && !row ? 0 : size.cols, 1};
    span middle = by_point ? (span){0, 0} : adjacent_middle(memory->by_col, size.cols);
    for (int64_t r = 0; r < (result.row ? size.rows : 1); r++) {
        char *to = ig_tile_at(result, bytes, r, 0).data, *from = base + memory->by_row[r] * bytes;
        const int64_t *offsets = by_point ? memory->by_point + r * size.cols : memory->by_col;
        gather(to, from, offsets, middle.first, bytes);
        memcpy(to + middle.first * bytes, from + offsets[middle.first] * bytes,
               (middle.end - middle.first) * bytes);
        gather(to + middle.end * bytes, from, offsets + middle.end, size.cols - middle.end, bytes);
    }
    return result;
}
