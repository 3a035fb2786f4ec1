#include "import/onnx/lowering.h"
#include "import/onnx/tensors.h"

#include <string.h>

static ig_onnx_attribute *take(ig_lowering *op, const char *name)
{
    for (int i = 0; i < op->node->attribute_count; i++) {
        ig_onnx_attribute *attribute = &op->node->attributes[i];
        if (strcmp(attribute->name, name) != 0) continue;
        attribute->understood = true;
        return attribute;
    }
    return NULL;
}

const ig_onnx_attribute *ig_onnx_find(ig_lowering *op, const char *name,
                                      ig_onnx_attribute_type type)
{
    static const char *const TYPES[] = {
        [IG_ONNX_FLOAT] = "a float",           [IG_ONNX_GRAPH] = "a graph",
        [IG_ONNX_INT] = "an integer",          [IG_ONNX_STRING] = "a string",
        [IG_ONNX_TENSOR] = "a tensor",         [IG_ONNX_FLOATS] = "a list of floats",
        [IG_ONNX_INTS] = "a list of integers", [IG_ONNX_STRINGS] = "a list of strings"};
    const ig_onnx_attribute *attribute = take(op, name);
    if (!attribute) return NULL;
    if (attribute->type == type && (type != IG_ONNX_TENSOR || attribute->tensor)) return attribute;
    IG_INVALID(op, "attribute '%s' must be %s", name, TYPES[type]);
    return NULL;
}

void ig_onnx_ignore(ig_lowering *op, const char *name)
{
    take(op, name);
}

int64_t ig_onnx_int(ig_lowering *op, const char *name, int64_t otherwise)
{
    const ig_onnx_attribute *attribute = ig_onnx_find(op, name, IG_ONNX_INT);
    return attribute ? attribute->integer : otherwise;
}

int64_t ig_onnx_required_int(ig_lowering *op, const char *name)
{
    if (!take(op, name)) IG_INVALID(op, "attribute '%s' is missing", name);
    return ig_onnx_int(op, name, 1);
}

float ig_onnx_float(ig_lowering *op, const char *name, float otherwise)
{
    const ig_onnx_attribute *attribute = ig_onnx_find(op, name, IG_ONNX_FLOAT);
    return attribute ? attribute->real : otherwise;
}

ingot_dtype ig_onnx_dtype_attribute(ig_lowering *op, const char *name, ingot_dtype otherwise)
{
    int64_t code = ig_onnx_int(op, name, 0);
    return code ? ig_onnx_dtype(op->b, code, op->node->outputs[0]) : otherwise;
}

double ig_onnx_norm_order(ig_lowering *op)
{
    int64_t order = ig_onnx_int(op, "p", 2);
    if (order < 1) IG_INVALID(op, "'p' must be positive");
    return order < 1 ? 1 : (double)order;
}

int ig_onnx_choice(ig_lowering *op, const char *name, const char *const *choices)
{
    const ig_onnx_attribute *attribute = ig_onnx_find(op, name, IG_ONNX_STRING);
    if (!attribute || !attribute->string[0]) return 0;
    ig_text known = {0};
    int index = 0;
    for (; choices[index] && strcmp(choices[index], attribute->string) != 0; index++)
        ig_text_printf(&known, "%s%s", index ? ", " : "", choices[index]);
    if (!choices[index]) {
        IG_REFUSE(op, "%s '%s' is not supported; Ingot has %s", name, attribute->string,
                  ig_text_string(&known));
        index = 0;
    }
    ig_text_free(&known);
    return index;
}

void ig_onnx_refuse_unread(ig_lowering *op)
{
    for (int i = 0; i < op->node->attribute_count; i++) {
        const ig_onnx_attribute *attribute = &op->node->attributes[i];
        /* ONNX leaves names that start with two underscores to tools. */
        if (!attribute->understood && strncmp(attribute->name, "__", 2) != 0)
            IG_REFUSE(op, "attribute '%s' is not supported", attribute->name);
    }
}
