#include "backend/cuda/emit/emitter.h"

#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void ig_define(ig_emitter *e, const char *name, int value)
{
    ig_text_printf(&e->macros, "#define %s %d\n", name, value);
}

void ig_add_entry(ig_emitter *e, const char *name, int shared_bytes)
{
    ig_kernel_entry *entry = &e->entries[e->entry_count++];
    snprintf(entry->name, sizeof entry->name, "%s", name);
    entry->shared_bytes = shared_bytes;
}

void ig_include(ig_emitter *e, const char *source)
{
    ig_text_append(&e->code, source, strlen(source));
}

int ig_first_pointer(const ig_node *node)
{
    return ig_is_normalize(node) || node->op == IG_OP_ATTENTION ? 0 : ig_operand_count(node);
}

int ig_pointer_count(const ig_node *node)
{
    return node->input_count - ig_first_pointer(node) + node->output_count;
}

ingot_status ig_emitter_source(const ig_emitter *e, ig_text *source, ingot_error *error)
{
    ig_text_printf(source, "#define LANES %d\n%s%s%s%s", e->lanes, ig_text_string(&e->macros),
                   ig_cuda_source_scalar, ig_cuda_source_lanes, ig_cuda_source_levels);
    ig_text_printf(source, "struct Operands { void *tensors[%d]; i64 values[%d]; };\n%s",
                   ig_pointer_count(e->step->node), (int)ig_max(e->value_count, 1),
                   ig_text_string(&e->code));
    return source->failed || e->macros.failed || e->code.failed ? IG_NO_MEMORY(error) : INGOT_OK;
}

static bool same_value(const ig_kernel_value *a, const ig_kernel_value *b)
{
    return a->subject == b->subject && a->factor == b->factor && a->dim_count == b->dim_count &&
           memcmp(a->dims, b->dims, a->dim_count * sizeof *a->dims) == 0;
}

ig_term ig_value_term(ig_emitter *e, ig_kernel_value value)
{
    ig_term term;
    int64_t product = value.factor, size;
    bool known = e->bakes_sizes;
    for (int i = 0; i < value.dim_count && known; i++)
        known = ig_dim_is_const(e->pool, value.dims[i], &size) &&
                !__builtin_mul_overflow(product, size, &product);
    if (known) {
        snprintf(term.text, sizeof term.text, "(%" PRId64 ")", product);
        return term;
    }
    int slot = 0;
    while (slot < e->value_count && !same_value(&e->values[slot], &value)) slot++;
    e->too_many_values |= slot == IG_MAX_KERNEL_VALUES;
    if (slot == e->value_count && !e->too_many_values) e->values[e->value_count++] = value;
    snprintf(term.text, sizeof term.text, "o.values[%d]", slot);
    return term;
}

ig_term ig_dim_term(ig_emitter *e, ig_dim dim, const void *subject)
{
    if (dim == IG_ZERO) return (ig_term){"0"};
    if (dim == IG_ONE) return (ig_term){"1"};
    return ig_value_term(e, (ig_kernel_value){1, 1, {dim}, subject});
}

int64_t ig_kernel_value_at(const ig_kernel_value *value, const int64_t *dim_values)
{
    uint64_t product = (uint64_t)value->factor;
    for (int i = 0; i < value->dim_count; i++) product *= (uint64_t)dim_values[value->dims[i]];
    return (int64_t)product;
}

ig_term ig_pointer_term(const ig_emitter *e, const ig_value *tensor)
{
    const ig_node *node = e->step->node;
    int index = 0, first = ig_first_pointer(node), inputs = node->input_count - first;
    while ((index < inputs ? node->inputs[first + index] : node->outputs[index - inputs]) != tensor)
        index++;
    ig_term term;
    snprintf(term.text, sizeof term.text, "(%s *)o.tensors[%d]",
             ig_storage_name(tensor->type.dtype), index);
    return term;
}

const char *ig_storage_name(ingot_dtype dtype)
{
    static const char *const names[] = {
        [INGOT_FLOAT32] = "float", [INGOT_FLOAT64] = "double", [INGOT_FLOAT16] = "F16",
        [INGOT_BFLOAT16] = "BF16", [INGOT_BOOL] = "Bool",      [INGOT_UINT8] = "u8",
        [INGOT_INT8] = "i8",       [INGOT_UINT16] = "u16",     [INGOT_INT16] = "i16",
        [INGOT_UINT32] = "u32",    [INGOT_INT32] = "i32",      [INGOT_UINT64] = "u64",
        [INGOT_INT64] = "i64"};
    return names[dtype];
}

const char *ig_register_name(ingot_dtype dtype)
{
    return dtype == INGOT_BOOL ? "bool" : ig_storage_name(ig_register_type(dtype));
}
