#include "backend/cpu/tile.h"

#define UNALIGNED __attribute__((aligned(1), may_alias))

#define MOVER(name, From, To, value_of_x)                                                          \
    static void name(ig_tile to, ig_tile from, ig_extent size)                                     \
    {                                                                                              \
        typedef From UNALIGNED source_type;                                                        \
        typedef To UNALIGNED target_type;                                                          \
        for (int64_t r = 0; r < size.rows; r++) {                                                  \
            const source_type *restrict source = (const source_type *)from.data + r * from.row;    \
            target_type *restrict target = (target_type *)to.data + r * to.row;                    \
            if (from.col == 1 && to.col == 1) {                                                    \
                for (int64_t c = 0; c < size.cols; c++) {                                          \
                    From x = source[c];                                                            \
                    target[c] = (To)(value_of_x);                                                  \
                }                                                                                  \
            } else if (from.col == 0 && to.col == 1 && size.cols) {                                \
                From x = source[0];                                                                \
                for (int64_t c = 0; c < size.cols; c++) target[c] = (To)(value_of_x);              \
            } else {                                                                               \
                for (int64_t c = 0; c < size.cols; c++) {                                          \
                    From x = source[c * from.col];                                                 \
                    target[c * to.col] = (To)(value_of_x);                                         \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

#define MOVERS(X)                                                                                  \
    X(copy_8, uint8_t, uint8_t, x)                                                                 \
    X(copy_16, uint16_t, uint16_t, x)                                                              \
    X(copy_32_singly, uint32_t, uint32_t, x)                                                       \
    X(copy_64, uint64_t, uint64_t, x)                                                              \
    X(load_bool, uint8_t, int32_t, x != 0)                                                         \
    X(load_uint8, uint8_t, int32_t, x)                                                             \
    X(load_int8, uint8_t, int32_t, (x ^ 0x80) - 0x80)                                              \
    X(load_uint16, uint16_t, int32_t, x)                                                           \
    X(load_int16, int16_t, int32_t, x)                                                             \
    X(load_uint32, uint32_t, int64_t, x)                                                           \
    X(store_8, uint32_t, uint8_t, x)                                                               \
    X(store_16, uint32_t, uint16_t, x)                                                             \
    X(store_uint32, uint64_t, uint32_t, x)                                                         \
    X(load_f64_as_f32, double, float, x)

MOVERS(MOVER)

typedef uint32_t quad __attribute__((vector_size(16))) UNALIGNED;

static void transpose_4x4(char *to, int64_t to_bytes, const char *from, int64_t from_bytes)
{
    quad a = *(const quad *)from, b = *(const quad *)(from + from_bytes);
    quad c = *(const quad *)(from + 2 * from_bytes), d = *(const quad *)(from + 3 * from_bytes);
#ifdef __clang__
#define PICK(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define PICK(x, y, ...) __builtin_shuffle(x, y, (quad){__VA_ARGS__})
#endif
    quad ab_low = PICK(a, b, 0, 4, 1, 5), ab_high = PICK(a, b, 2, 6, 3, 7);
    quad cd_low = PICK(c, d, 0, 4, 1, 5), cd_high = PICK(c, d, 2, 6, 3, 7);
    *(quad *)to = PICK(ab_low, cd_low, 0, 1, 4, 5);
    *(quad *)(to + to_bytes) = PICK(ab_low, cd_low, 2, 3, 6, 7);
    *(quad *)(to + 2 * to_bytes) = PICK(ab_high, cd_high, 0, 1, 4, 5);
    *(quad *)(to + 3 * to_bytes) = PICK(ab_high, cd_high, 2, 3, 6, 7);
}

static void copy_32(ig_tile to, ig_tile from, ig_extent size)
{
    int64_t rows = size.rows & ~INT64_C(3), cols = size.cols & ~INT64_C(3);
    if (to.col != 1 || from.row != 1 || from.col == 1 || !rows || !cols) {
        copy_32_singly(to, from, size);
        return;
    }
    for (int64_t r = 0; r < rows; r += 4)
        for (int64_t c = 0; c < cols; c += 4)
            transpose_4x4(ig_tile_at(to, 4, r, c).data, to.row * 4, ig_tile_at(from, 4, r, c).data,
                          from.col * 4);
    copy_32_singly(ig_tile_turned(ig_tile_at(to, 4, 0, cols)),
                   ig_tile_turned(ig_tile_at(from, 4, 0, cols)),
                   (ig_extent){size.cols - cols, rows});
    copy_32_singly(ig_tile_at(to, 4, rows, 0), ig_tile_at(from, 4, rows, 0),
                   (ig_extent){size.rows - rows, size.cols});
}

ingot_dtype ig_held_type(ingot_dtype dtype)
{
    switch (dtype) {
    case INGOT_FLOAT32:
    case INGOT_FLOAT16:
    case INGOT_BFLOAT16: return INGOT_FLOAT32;
    case INGOT_FLOAT64: return INGOT_FLOAT64;
    case INGOT_UINT32:
    case INGOT_INT64:
    case INGOT_UINT64: return INGOT_INT64;
    default: return INGOT_INT32;
    }
}

ig_move_fn ig_copier(size_t element_bytes)
{
    switch (element_bytes) {
    case 1: return copy_8;
    case 2: return copy_16;
    case 4: return copy_32;
    default: return copy_64;
    }
}

ig_move_fn ig_plain_loader(ingot_dtype dtype)
{
    switch (dtype) {
    case INGOT_BOOL: return load_bool;
    case INGOT_UINT8: return load_uint8;
    case INGOT_INT8: return load_int8;
    case INGOT_UINT16: return load_uint16;
    case INGOT_INT16: return load_int16;
    case INGOT_UINT32: return load_uint32;
    default: return ig_copier(ingot_dtype_size(dtype));
    }
}

ig_move_fn ig_plain_storer(ingot_dtype dtype)
{
    if (dtype == INGOT_UINT32) return store_uint32;
    size_t bytes = ingot_dtype_size(dtype);
    return bytes == 1 ? store_8 : bytes == 2 ? store_16 : ig_copier(bytes);
}

ig_move_fn ig_f64_narrower(void)
{
    return load_f64_as_f32;
}

void ig_move(ig_move_fn move, ig_tile to, ig_tile from, ig_extent size)
{
    if (to.row == to.col * size.cols && from.row == from.col * size.cols) {
        move(to, from, (ig_extent){1, size.rows * size.cols});
    } else if (to.col == to.row * size.rows && from.col == from.row * size.rows) {
        move(ig_tile_turned(to), ig_tile_turned(from), (ig_extent){1, size.rows * size.cols});
    } else if (size.cols < 4 ? size.rows > size.cols : to.row == 1 && size.rows >= 4) {
        move(ig_tile_turned(to), ig_tile_turned(from), (ig_extent){size.cols, size.rows});
    } else {
        move(to, from, size);
    }
}
