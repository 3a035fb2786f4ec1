#include "backend/cuda/families/tensor_cores.h"

#include "backend/cuda/sources.h"

static ingot_dtype dtype_of(const ig_step *step)
{
    return step->node->inputs[0]->type.dtype;
}

bool ig_may_use_tensor_cores(const ig_proposal *p)
{
    return ig_has_mma(p->card, dtype_of(p->step)) &&
           (dtype_of(p->step) != INGOT_FLOAT32 || p->step->allow_tf32);
}

const char *ig_ptx_type(const ig_step *step)
{
    switch (dtype_of(step)) {
    case INGOT_FLOAT16: return "f16";
    case INGOT_BFLOAT16: return "bf16";
    case INGOT_UINT8: return "u8";
    case INGOT_INT8: return "s8";
    default: return "tf32";
    }
}

const char *ig_tensor_core_precision(const ig_step *step)
{
    if (ig_dtype_is_byte(dtype_of(step))) return "int8";
    return dtype_of(step) == INGOT_FLOAT16 ? "fp16" : ig_ptx_type(step);
}

void ig_write_mma(ig_emitter *e)
{
    const char *type = ig_ptx_type(e->step);
    if (ig_dtype_is_byte(dtype_of(e->step)))
        ig_code(e, "#define MMA_BYTES \".row.col.s32.s8.%s.s32\"\n", type);
    else
        ig_code(e, "#define MMA_FORM \"m16n8k%d.row.col.f32.%s.%s.f32\"\n",
                dtype_of(e->step) == INGOT_FLOAT32 ? 8 : 16, type, type);
    ig_include(e, ig_cuda_source_mma);
}
