#include "import/onnx/entries.h"

#include "base/sizes.h"

/* How many joins and casts an entry is followed through. */
enum { MAX_DEPTH = 8 };

static bool is_plain_cast(const ig_node *map)
{
    const ig_instr *instrs = map->epilogue.instrs;
    return map->epilogue.count == 2 && instrs[0].op == IG_LOAD && instrs[1].op == IG_CAST &&
           !ig_dtype_is_narrow(map->outputs[0]->type.dtype);
}

static ig_number entry_of(ig_lowering *op, const ig_value *x, int64_t index, int depth)
{
    ig_number own = ig_contents_at(op->contents, x, index);
    if (own.kind != IG_NUMBER_UNKNOWN || x->type.rank != 1 || depth == MAX_DEPTH) return own;
    const ig_node *map = ig_made_by(x, IG_OP_MAP), *concat = ig_made_by(x, IG_OP_CONCAT);
    if (map && is_plain_cast(map)) {
        ig_number source = entry_of(op, map->inputs[0], index, depth + 1);
        return ig_number_apply(op->b->dims, IG_CAST, x->type.dtype, map->epilogue.instrs[0].type,
                               &source, 1);
    }
    for (int i = 0; concat && i < concat->input_count; i++) {
        int64_t count = ig_onnx_count(op->b->dims, &concat->inputs[i]->type);
        if (count < 0) break;
        if (index < count) return entry_of(op, concat->inputs[i], index, depth + 1);
        index -= count;
    }
    return own;
}

ig_number ig_onnx_entry_at(ig_lowering *op, const ig_value *x, int64_t index)
{
    return entry_of(op, x, index, 0);
}

ig_onnx_list ig_onnx_entries(ig_lowering *op, const char *name, ig_value *x)
{
    ig_onnx_list list = ig_onnx_required_integers(op, name, x);
    ig_dim *items = x && list.count ? ig_onnx_alloc(op, (size_t)list.count, sizeof *items) : NULL;
    if (!items) return list;
    for (int i = 0; i < list.count; i++) {
        ig_number known = ig_onnx_entry_at(op, x, i);
        items[i] = known.kind == IG_NUMBER_RATIO ? known.over : list.items[i];
        if (known.kind != IG_NUMBER_CONSTANT) continue;
        int64_t value = ig_max(-IG_ONNX_ENDLESS, ig_min(known.constant.integer, IG_ONNX_ENDLESS));
        items[i] = ig_dim_const(op->b->dims, value);
    }
    list.items = items;
    return list;
}

ig_dim ig_onnx_as_size(ig_lowering *op, ig_dim entry, const char *problem, const ig_value *x)
{
    ig_dims *pool = op->b->dims;
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, entry, problem, &x->type, NULL);
    /* A formula keeps its handle, which proves it equal to the size that it came from. */
    return ig_dim_symbol_index(pool, entry) < 0 ? entry : ig_dim_max(pool, entry, IG_ZERO);
}
