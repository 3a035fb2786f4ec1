#include "backend/cuda/families/wgmma.h"

#include "backend/cuda/emit/epilogue.h"
#include "backend/cuda/families/sums.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

enum { LANES = 8, FILTER_BLOCK = 32, ROW_THREADS = 4 };

/* A thread stores 16 bytes at once, if that wastes no column. */
static int lanes_of(const ig_step *step)
{
    const ig_type *type = &step->node->outputs[0]->type;
    bool wide = step->node->conv.quantized && ig_dtype_is_byte(type->dtype) &&
                ig_dim_is_multiple(step->graph->dims, type->dims[1], (int64_t)2 * FILTER_BLOCK) &&
                step->node->output_count == 1;
    return wide ? 2 * LANES : LANES;
}

bool ig_wgmma_applies(const ig_proposal *p)
{
    return p->step->node->op == IG_OP_CONV && p->card->hopper && p->step->node->conv.groups == 1 &&
           ig_may_use_tensor_cores(p);
}

ig_wgmma_problem ig_wgmma_problem_of(const ig_step *step, int64_t pixels)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, FILTER_BLOCK);
    int64_t bytes = sizes.channels * (int64_t)sizes.element_bytes;
    int row_bytes = bytes <= 32 ? 32 : bytes <= 64 ? 64 : 128;
    return (ig_wgmma_problem){pixels, sizes.packed_filters,
                              sizes.taps * ig_ceil_div(bytes, row_bytes), row_bytes,
                              ROW_THREADS * lanes_of(step)};
}

static void write_mma(ig_emitter *e, int columns)
{
    int sums = columns / 2, depth = 32 / (int)ingot_dtype_size(ig_packed_dtype(e->step));
    const char *type = ig_ptx_type(e->step);
    bool bytes = e->step->node->conv.quantized;
    ig_code(e,
            "#ifdef __CUDA_ARCH__\n"
            "INLINE void multiply_slab(Sum (&sums)[%d], u64 pixels, u64 filters)\n{\n"
            "    asm volatile(\"wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s {",
            sums, columns, depth, bytes ? "s32" : "f32", type, bytes ? "s8" : type);
    for (int i = 0; i < sums; i++) ig_code(e, "%s%%%d", i ? "," : "", i);
    /* Floats have signs to flip, and those of 16 bits may be transposed. */
    ig_code(e, "}, %%%d, %%%d, 1%s%s;\" :", sums, sums + 1, bytes ? "" : ", 1, 1",
            depth == 16 ? ", 0, 0" : "");
    for (int i = 0; i < sums; i++)
        ig_code(e, "%s\"+%c\"(sums[%d])", i ? "," : "", bytes ? 'r' : 'f', i);
    ig_code(e, " : \"l\"(pixels), \"l\"(filters));\n}\n#endif\n");
}

void ig_write_wgmma(ig_emitter *e, const ig_wgmma_tile *tiles, unsigned chosen)
{
    unsigned widths = 0;
    e->lanes = lanes_of(e->step);
    ig_define(e, "ROW_BYTES", ig_wgmma_problem_of(e->step, 1).row_bytes);
    ig_emit_product_epilogue(e, FILTER_BLOCK, e->lanes);
    ig_write_sums(e);
    for (; chosen; chosen &= chosen - 1)
        widths |= 1u << tiles[__builtin_ctz(chosen)].columns / FILTER_BLOCK;
    for (; widths; widths &= widths - 1) write_mma(e, FILTER_BLOCK * __builtin_ctz(widths));
    ig_include(e, ig_cuda_source_hopper);
    ig_include(e, ig_cuda_source_wgmma);
}

void ig_write_wgmma_entry(ig_emitter *e, const ig_wgmma_tile *tile, const int own[3],
                          int shared_bytes)
{
    char name[sizeof e->entries[0].name];
    snprintf(name, sizeof name, "conv%d", e->entry_count);
    ig_code(e,
            "extern \"C\" __global__ void __launch_bounds__(%d, %d) %s(const __grid_constant__ "
            "Arguments a)\n"
            "{\n    convolve<Tile<Shape<%d, %d, %d, %d, %d>, %d, %d, %d>>(a);\n}\n",
            ig_wgmma_threads(tile), tile->resident, name, tile->groups, tile->slabs, tile->columns,
            tile->turns, ig_wgmma_registers(tile), own[0], own[1], own[2]);
    ig_add_entry(e, name, shared_bytes);
}

/* For filters that are not there, the last tile's header runs on into the weights, to no effect. */
size_t ig_wgmma_packed_bytes(const ig_step *step)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, FILTER_BLOCK);
    ig_wgmma_problem problem = ig_wgmma_problem_of(step, 1);
    return ig_header_bytes(&sizes) + (size_t)(problem.steps * problem.filters * problem.row_bytes);
}

void ig_wgmma_pack(const ig_step *step, void *packed)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, FILTER_BLOCK);
    ig_wgmma_problem problem = ig_wgmma_problem_of(step, 1);
    ingot_dtype dtype = ig_packed_dtype(step);
    int64_t span = problem.column_multiple, lanes = span / ROW_THREADS;
    char *weights = (char *)packed + ig_header_bytes(&sizes);
    int64_t blocks = problem.steps / sizes.taps,
            row_channels = problem.row_bytes / (int64_t)sizes.element_bytes;
    ig_pack_header(&sizes, packed);
    for (int64_t filter = 0; filter < sizes.filters; filter++) {
        /* Thread q holds columns 8i + 2q + e, which are to be filters lanes * q + 2i + e. */
        int64_t at = ig_packed_filter(&sizes, filter),
                row = at / span * span + at % lanes / 2 * 8 + at % span / lanes * 2 + at % 2;
        int64_t swizzle = row * problem.row_bytes / 128 % (problem.row_bytes / 16) * 16;
        for (int64_t channel = 0; channel < sizes.channels; channel++) {
            int64_t block = channel / row_channels,
                    byte = (channel % row_channels * (int64_t)sizes.element_bytes) ^ swizzle;
            for (int64_t tap = 0; tap < sizes.taps; tap++) {
                float weight = ig_tensor_core_weight(&sizes, 0, filter, channel, tap);
                ig_set_real(
                    weights + ((tap * blocks + block) * problem.filters + row) * problem.row_bytes +
                        byte,
                    dtype, 0, weight);
            }
        }
    }
}

ingot_status ig_bind_wgmma(const ig_binding *b, ig_wgmma_problem *problem, ingot_error *error)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(b->step, FILTER_BLOCK);
    ig_wgmma_arguments *w = &((ig_wgmma_fixed *)b->arguments)->wgmma;
    IG_TRY(ig_bind_conv(b, &sizes, &w->conv, error));
    *problem = ig_wgmma_problem_of(b->step, w->conv.g.pixels);
    w->steps = (int)problem->steps;
    w->channel_blocks = (int)(problem->steps / sizes.taps);
    return INGOT_OK;
}
