#include "backend/cuda/families/strided.h"

#include "backend/cuda/sources.h"

void ig_write_strided(ig_emitter *e, const char *fixed)
{
    const ig_node *node = e->step->node;
    e->lanes = 1;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const ig_value *tensor =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        ig_code(e, "typedef %s Element%d;\n", ig_storage_name(tensor->type.dtype), i);
    }
    ig_include(e, ig_cuda_source_arguments);
    ig_code(e, "typedef %s Fixed;\n", fixed);
    ig_include(e, ig_cuda_source_strided);
}

void ig_bind_strided(const ig_binding *b, ig_strided *tensors)
{
    const ig_node *node = b->step->node;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const ig_tensor *tensor = i < node->input_count
                                      ? &b->operands->inputs[i]
                                      : &b->operands->outputs[i - node->input_count];
        tensors[i].data = tensor->data;
        for (int axis = 0; axis < tensor->rank; axis++) {
            tensors[i].strides[axis] = tensor->strides[axis];
            tensors[i].dims[axis] = (int)tensor->dims[axis];
        }
    }
}
