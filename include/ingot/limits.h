/* Limits that keep a small hostile file from taking all time or memory. They are the process's, and
 * any thread may change them. Past one a call fails with INGOT_UNSUPPORTED, and names it. */
#ifndef INGOT_LIMITS_H
#define INGOT_LIMITS_H

#include "ingot/types.h"

typedef enum {
    INGOT_LIMIT_FILE_BYTES = 0,     /* of a model, weights or engine file: 32 GiB */
    INGOT_LIMIT_NODES = 1,          /* in a graph, once operators are lowered: 4 Mi */
    INGOT_LIMIT_CONSTANT_BYTES = 2, /* of one constant that is computed, not read: 2 GiB */
    INGOT_LIMIT_FOLDING_STEPS = 3   /* the elements or multiply-adds in computing one: 1 Gi */
} ingot_limit;

/* "file-bytes", "nodes", "constant-bytes" or "folding-steps". */
INGOT_API ingot_status ingot_limit_from_name(const char *name, ingot_limit *out,
                                             ingot_error *error);
INGOT_API ingot_status ingot_limit_set(ingot_limit limit, size_t value, ingot_error *error);
/* 0 for a number that is no limit. */
INGOT_API size_t ingot_limit_get(ingot_limit limit);

#endif
