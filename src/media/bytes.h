/* Numbers in files, at any alignment and in either byte order. */
#ifndef IG_MEDIA_BYTES_H
#define IG_MEDIA_BYTES_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t ig_little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    while (size--) value = value << 8 | bytes[size];
    return value;
}

static inline uint64_t ig_big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | bytes[i];
    return value;
}

#endif
