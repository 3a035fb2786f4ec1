#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SLICE_BYTES = 4 << 20 };

uint64_t ig_hash(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

ig_digest ig_digest_of(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (ig_digest){hash.low64, hash.high64};
}

ig_digest ig_digest_of_pieces(const ig_bytes *pieces, size_t count)
{
    static const char zeroes[256];
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    for (const ig_bytes *piece = pieces; piece < pieces + count; piece++) {
        if (piece->data) XXH3_128bits_update(&state, piece->data, piece->size);
        for (size_t done = 0; !piece->data && done < piece->size; done += sizeof zeroes) {
            size_t left = piece->size - done;
            XXH3_128bits_update(&state, zeroes, left < sizeof zeroes ? left : sizeof zeroes);
        }
    }
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return (ig_digest){hash.low64, hash.high64};
}

ig_digest ig_digest_of_range(const ig_blob *blob, size_t offset, size_t size)
{
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    for (size_t done = 0; done < size; done += SLICE_BYTES) {
        size_t slice = size - done < SLICE_BYTES ? size - done : SLICE_BYTES;
        XXH3_128bits_update(&state, blob->data + offset + done, slice);
        ig_blob_evict(blob, offset + done, slice);
    }
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return (ig_digest){hash.low64, hash.high64};
}
