/* A domain's axes, ordered and merged by the strides of its tensors, and cut into patches. */
#ifndef IG_BACKEND_CPU_INTERPRETER_SPACE_H
#define IG_BACKEND_CPU_INTERPRETER_SPACE_H

#include "backend/cpu/interpreter/interpret.h"

typedef struct {
    int axis; /* of the domain; the innermost of those that were merged */
    int64_t size;
    int64_t step; /* the size of a patch along it */
    bool reduced;
} ig_space_axis;

/* Innermost first, and at least two. */
typedef struct {
    ig_space_axis axes[INGOT_MAX_RANK];
    int rank;
    int rows, cols; /* which two of them a patch spans */
} ig_space;

/* Whose strides and coordinates a space has to respect. The prologue may be empty. */
typedef struct {
    ig_bound_program prologue, epilogue;
    const ig_tensor *output;
} ig_space_users;

/* For a map or a reduce, whose domain is the output's axes and then the extents. */
ig_space ig_space_for(const ig_space_users *users, const int64_t *extents, int extent_count);
/* For results that come as a matrix: `col_axis`, then all other axes in row-major order. Leaves the
 * steps to the caller. */
ig_space ig_space_as_matrix(const ig_space_users *users, int col_axis);

/* These two count patches over only the reduced axes, or only the others. */
int64_t ig_patch_count(const ig_space *space, bool reduced);
void ig_locate_patch(const ig_space *space, bool reduced, int64_t index, ig_patch *patch);

#endif
