#ifndef IG_ENGINE_TWINS_H
#define IG_ENGINE_TWINS_H

#include "base/arena.h"
#include "base/hash.h"

/* For each digest, the index of the first that equals it. NULL when memory runs out. */
size_t *ig_first_twins(const ig_digest *digests, size_t count, ig_arena *arena);

#endif
