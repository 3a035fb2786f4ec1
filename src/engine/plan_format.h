/* A plan as bytes: a header, a record for each variant, and what those point at. Offsets count from
 * the plan's start, but weights' from the start of the image. */
#ifndef IG_ENGINE_PLAN_FORMAT_H
#define IG_ENGINE_PLAN_FORMAT_H

#include "backend/backend.h"

/* Raise this whenever an existing plan would no longer run: a change to this layout, to a kernel's
 * arguments, to the packing of weights or to the meaning of a tactic's numbers. */
#define IG_PLAN_FORMAT 4

typedef struct {
    uint64_t offset, size;
} ig_extent;

typedef struct {
    uint64_t variant_count;
    ig_extent image; /* all weights, each at a multiple of IG_DEVICE_ALIGNMENT */
} ig_plan_header;

typedef struct {
    ig_extent graph;     /* placed, and without its constants */
    ig_extent steps;     /* an ig_step_record for each */
    ig_extent constants; /* an ig_extent for each buffer */
} ig_variant_record;

typedef struct {
    ig_tactic tactic;
    ig_extent code, packed;
} ig_step_record;

#endif
