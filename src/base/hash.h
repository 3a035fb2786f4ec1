/* Hashes for tables, checksums and cache keys. Stored in files, so they never change. */
#ifndef IG_BASE_HASH_H
#define IG_BASE_HASH_H

#include "base/blob.h"
#include "base/file.h"

typedef struct {
    uint64_t low, high;
} ig_digest;

uint64_t ig_hash(const void *bytes, size_t size, uint64_t seed);
ig_digest ig_digest_of(const void *bytes, size_t size);
/* Of the pieces one after another. */
ig_digest ig_digest_of_pieces(const ig_bytes *pieces, size_t count);
/* The same as ig_digest_of, but a mapped range does not stay in memory. */
ig_digest ig_digest_of_range(const ig_blob *blob, size_t offset, size_t size);

static inline bool ig_digest_equal(ig_digest a, ig_digest b)
{
    return a.low == b.low && a.high == b.high;
}

#endif
