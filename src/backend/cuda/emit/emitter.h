/* Writes a kernel's source: a fixed file, after a prelude that holds the step's own code.
 * No name from a model ever gets into it. */
#ifndef IG_BACKEND_CUDA_EMIT_EMITTER_H
#define IG_BACKEND_CUDA_EMIT_EMITTER_H

#include "backend/backend.h"

enum { IG_MAX_KERNEL_VALUES = 384, IG_MAX_KERNEL_ENTRIES = 4 };

/* A number that the kernel takes as an argument: the product of these. */
typedef struct {
    int64_t factor;
    int dim_count;
    ig_dim dims[INGOT_MAX_RANK];
    const void *subject; /* values of one subject are shared where they are equal */
} ig_kernel_value;

typedef struct {
    char name[16];
    int shared_bytes;
} ig_kernel_entry;

/* A kernel's `Operands` are a pointer for each input from ig_first_pointer and for each result,
 * then the values. */
typedef struct {
    const ig_step *step;
    const ig_dims *pool;
    /* Whether constant sizes go into the source. If not, layers that differ only in size share it.
     */
    bool bakes_sizes;
    int lanes;
    ig_text macros, code; /* before and after the shared headers */
    ig_kernel_value values[IG_MAX_KERNEL_VALUES];
    ig_kernel_entry entries[IG_MAX_KERNEL_ENTRIES];
    int value_count, entry_count;
    bool too_many_values;
} ig_emitter;

/* A short expression, by value so that it can be an argument of ig_code. */
typedef struct {
    char text[40];
} ig_term;

#define ig_code(e, ...) ig_text_printf(&(e)->code, __VA_ARGS__)
void ig_define(ig_emitter *e, const char *name, int value);
void ig_add_entry(ig_emitter *e, const char *name, int shared_bytes);
/* Appends one of the embedded files. */
void ig_include(ig_emitter *e, const char *source);
ingot_status ig_emitter_source(const ig_emitter *e, ig_text *source, ingot_error *error);

ig_term ig_value_term(ig_emitter *e, ig_kernel_value value);
ig_term ig_dim_term(ig_emitter *e, ig_dim dim, const void *subject);
int64_t ig_kernel_value_at(const ig_kernel_value *value, const int64_t *dim_values);
/* The typed pointer to one of the node's inputs or results. */
ig_term ig_pointer_term(const ig_emitter *e, const ig_value *tensor);
/* The inputs before this one come among the kernel's fixed arguments. */
int ig_first_pointer(const ig_node *node);
int ig_pointer_count(const ig_node *node);

const char *ig_storage_name(ingot_dtype dtype);
const char *ig_register_name(ingot_dtype dtype);

#endif
