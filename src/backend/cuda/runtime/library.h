/* Filling a table of calls from a shared library. */
#ifndef IG_BACKEND_CUDA_RUNTIME_LIBRARY_H
#define IG_BACKEND_CUDA_RUNTIME_LIBRARY_H

#include "base/error.h"

typedef struct {
    const char *name;
    size_t offset; /* in the table */
    bool required;
} ig_library_call;

/* Gives a handle for dlclose. Optional calls that the library lacks are NULL in the table. */
ingot_status ig_library_open(const char *path, const ig_library_call *calls, size_t count,
                             void *table, void **handle, ingot_error *error);
/* An environment variable; NULL if it is unset or empty. */
const char *ig_setting(const char *name);

#endif
